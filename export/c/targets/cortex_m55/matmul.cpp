#include <cmath>

#include "export/c/targets/cortex_m55/kernels.hpp"
#include "export/c/targets/cortex_m55/tile.hpp"
#include "export/c/targets/specialization.hpp"
#include "export/c/targets/strip.hpp"
#include "ir/lir/elements.hpp"

namespace itc::c::m55 {
namespace {

constexpr int64_t kDriverBytes = 1000;
constexpr int64_t kStagedRows = 8;
/// A gather reaches 8 elements with offsets of 16 bits.
constexpr int64_t kLargestStride = UINT16_MAX / 7;
constexpr int64_t kCyclesToCopyStep = 14;

Kernel band_kernel(const Site& site, const Requantizer& requantizer, const Tile& tile, int64_t staged_rows) {
  const auto& op = std::get<lir::MatMul>(site.node.op);
  const Routine tiles = tile.write(requantizer);
  const Routine singles = tile.single().write(requantizer);
  const int64_t odd = op.rows % 2;
  const auto write = [=](Unit& unit, const Operands& operands) {
    return Specialization("kernels/cortex_m55/matmul.h", "helium_matmul")
        .set("depth", op.depth)
        .set("multiplier", op.multiplier)
        .set("y_size", requantizer.size())
        .set("width", tile.outputs)
        .set("block_bytes", tile.block_bytes())
        .set("staged_rows", staged_rows)
        .pass_matrices(unit, site, operands)
        .fix(define_tiles(unit, tiles.code()))
        .fix(odd != 0 ? define_tiles(unit, singles.code()) : "NULL")
        .call(unit, kDriverBytes);
  };
  const int64_t lines = tile.outputs + (staged_rows > 0 ? op.rows : 0);
  const double band = static_cast<double>(lines * (tile.steps() + 1) * kCyclesToCopyStep) +
                      tiles.cycles(staged_rows > 0 ? divide_up(op.rows, staged_rows) : 1, op.rows / 2) +
                      singles.cycles(odd, odd);
  return {.cycles = std::llround(band) * divide_up(op.columns, tile.outputs) * element_count(op.batch),
          .flash_bytes = kDriverBytes + tiles.code().bytes() + odd * singles.code().bytes() +
                         std::ssize(site.input(0).data) + std::ssize(site.input(1).data),
          .scratch_bytes = tile.blocks() * tile.block_bytes() + 2 * staged_rows * op.depth,
          .stack_bytes = 256 + tiles.code().stack_bytes(),
          .write = write};
}

}  // namespace

void offer_matmul(const Site& site, std::vector<Kernel>& kernels) {
  const auto* op = std::get_if<lir::MatMul>(&site.node.op);
  if (op == nullptr || !fits_tiles(site)) return;
  const std::optional<Requantizer> requantizer =
      Requantizer::make(std::span(&op->multiplier, 1), op->shift, matmul_bound(site), site.output());
  const int64_t a_stride = op->a.strides.back();
  if (!requantizer || std::max(a_stride, op->b.strides.end()[-2]) > kLargestStride) return;
  const bool is_staged = a_stride != 1;
  const int a_size = lir::element_size(site.input(0));
  Tile tile{.depth = op->depth,
            .x_size = is_staged ? 2 : a_size,
            .weight_bits = 16,
            .x_pixel_bytes = is_staged ? 2 * op->depth : a_size * op->a.strides.end()[-2],
            .y_pixel_bytes = op->columns * requantizer->size()};
  for (int64_t bands = 1; bands == 1 || 4 * bands <= op->columns; bands *= 2) {
    tile.outputs = divide_up(op->columns, bands);
    kernels.push_back(band_kernel(site, *requantizer, tile, is_staged ? kStagedRows : 0));
  }
}

}  // namespace itc::c::m55
