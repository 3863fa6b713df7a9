#include "export/c/targets/layer_facts.hpp"

#include <algorithm>

#include "export/c/cut.hpp"
#include "ir/lir/bounds.hpp"

namespace itc::c {

std::optional<int> lift_for_high_product(int shift, int64_t bound) {
  const int left = std::max(33 - shift, 0);
  if (left > 30 || bound >= int64_t{1} << (31 - left)) return {};
  return left;
}

int64_t outputs_past_end(const lir::Window& w) {
  const int64_t room = w.input + w.pad_before - 1 - (w.kernel - 1) * w.dilation;
  return room < 0 ? w.output : std::max<int64_t>(w.output - room / w.stride - 1, 0);
}

lir::Window flat_columns(const lir::Conv& op) {
  const int64_t pixels = op.batch * op.rows.output * op.columns.output;
  return {.input = pixels, .output = pixels};
}

lir::Bytes pad_pixel(const ConvLayer& layer) {
  return lir::encode(std::vector<int64_t>(layer.op.pad_value.begin(), layer.op.pad_value.end()), layer.x_size);
}

bool fits_tiles(const Site& site) {
  const auto& op = std::get<lir::MatMul>(site.node.op);
  // The bias is the zero point of a times a column's sum, and a is read as it is stored.
  const lir::Interval b = lir::Interval::centered(site.input(1));
  const lir::Interval bias = b * op.depth * -lir::Int128{site.input(0).quantizer.zero_point};
  return !op.wide && site.input(0).type() != lir::Type::Int32 && site.output().type() != lir::Type::Int32 &&
         b.fits(16) && bias.fits(32);
}

int64_t matmul_bound(const Site& site) {
  const lir::Interval sum = lir::Interval::centered(site.input(0)) * lir::Interval::centered(site.input(1)) *
                            std::get<lir::MatMul>(site.node.op).depth;
  return static_cast<int64_t>(std::max(sum.high, -sum.low));
}

bool is_dense_byte_sum(const Site& site) {
  const auto is_dense = [&](size_t i) {
    return site.input(i).type() == lir::Type::Int8 && reads_in_order(site.program, site.node, i);
  };
  return is_dense(0) && is_dense(1) && site.output().type() == lir::Type::Int8 &&
         std::get<lir::Add>(site.node.op).shift < 32;
}

bool totals_fit_words(const Site& site, int64_t terms) {
  const lir::Tensor& x = site.input();
  return x.type() != lir::Type::Int32 && site.output().type() != lir::Type::Int32 &&
         (lir::Interval::centered(x) * terms).fits(31) && (lir::Interval::of_type(x) * terms).fits(31);
}

}  // namespace itc::c
