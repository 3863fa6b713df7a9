#include <cmath>

#include "ir/lir/simd/vectors.hpp"

namespace itc::lir::simd {

std::optional<Offer> offer_matmul(const MatMul& op, const Operands& t, const Vectors& v) {
  // The sums of a plane's products, and of a row or column of 16 bits, must fit a lane.
  constexpr int64_t kDeepest = 32768;
  const Interval sum = Interval::centered(t.x(0)) * Interval::centered(t.x(1)) * op.depth;
  if (op.columns == 1 || op.depth > kDeepest || !fits_lane(sum * op.multiplier, op.shift, t.y().quantizer.zero_point)) {
    return std::nullopt;
  }
  const int64_t a_size = element_size(t.x(0));
  const int64_t b_size = element_size(t.x(1));
  const int64_t vectors = v.block_vectors(op.columns, b_size);
  const int64_t run = divide_up(op.depth, v.depth);
  const int64_t row_bytes = round_up(op.depth, v.bytes) * v.staged_size();

  int64_t scratch_bytes = 0;
  const auto reserve = [&](int64_t bytes) { return std::exchange(scratch_bytes, scratch_bytes + round_up(bytes, 64)); };
  reserve(a_size * op.rows * row_bytes);
  Shape shape = op.batch;
  shape.insert(shape.end(), {op.rows, op.columns});
  const Walk walk(shape, {op.a, op.b}, 2);
  CallBuilder<itc_simd_matmul_params> call;
  ITC_SET(call, block_start, reserve(run * vectors * v.bytes));
  ITC_SET(call, column_start, reserve(row_bytes));
  ITC_SET(call, gathered_start, reserve(2 * op.depth));
  ITC_SET(call, constants_start, reserve(3 * vectors * v.bytes));
  ITC_SET(call, addends_start, reserve(8 * op.rows));
  if (scratch_bytes > INT32_MAX) return std::nullopt;
  ITC_SET(call, walk, walk.shape);
  ITC_SET(call, a, t.x(0), walk.views[0]);
  ITC_SET(call, b, t.x(1), walk.views[1]);
  ITC_SET(call, depth, op.depth);
  ITC_SET(call, multiplier, op.multiplier);
  ITC_SET(call, product.vectors, vectors);
  ITC_SET(call, product.x_planes, a_size);
  ITC_SET(call, product.w_planes, b_size);
  ITC_SET(call, product.w_bits, 8 * v.staged_size());
  ITC_SET(call, product.tap_rows, 1);
  ITC_SET(call, product.tap_columns, 1);
  ITC_SET(call, product.run, run);
  ITC_SET(call, product.pixels, op.rows);
  ITC_SET(call, product.width, 1);
  ITC_SET(call, product.pixel_step, row_bytes);
  ITC_SET(call, product.row_step, row_bytes);
  ITC_SET(call, product.plane_step, op.rows * row_bytes);
  ITC_SET(call, product.shift, op.shift);
  ITC_SET(call, product.channels, op.columns);
  ITC_SET(call, product.y, t.y());
  const KernelCall bound =
      call.finish(ITC_SIMD(v, matmul), scratch_bytes, walk.axes(), t.in(0), t.in(1), t.out(), KernelCall::Scratch{});

  const int64_t blocks = element_count(op.batch) * divide_up(v.count(op.columns) * b_size, vectors);
  const int64_t packing = run * vectors * 4;
  const int64_t cycles =
      blocks * (packing + std::llround(v.block_cycles(op.rows * a_size, vectors, run, ITC_FINISH_WIDE)));
  return Offer{.cycles = cycles, .scratch_bytes = scratch_bytes, .bind = [bound] { return KernelCall(bound); }};
}

}  // namespace itc::lir::simd
