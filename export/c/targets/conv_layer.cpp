#include "export/c/targets/conv_layer.hpp"

#include <algorithm>
#include <bit>

#include "ir/lir/elements.hpp"

namespace itc::c {

ConvLayer::ConvLayer(const Site& site)
    : op(std::get<lir::Conv>(site.node.op)),
      x(site.input(0)),
      w(site.input(1)),
      y(site.output()),
      x_size(lir::element_size(x)),
      w_size(lir::element_size(w)),
      y_size(lir::element_size(y)),
      group_inputs(op.in_channels / op.groups),
      group_outputs(op.out_channels / op.groups),
      depth(w.count() / op.out_channels) {
  uint32_t used_bits = 1;
  for (int64_t c = 0; c < op.out_channels; ++c) {
    int64_t total = 0;
    int64_t magnitude = 0;
    for (int64_t i = 0; i < depth; ++i) {
      const int32_t value = weight(c, i);
      total += value;
      magnitude += std::abs(value);
      used_bits |= value < 0 ? ~value : value;
    }
    bias.push_back(op.bias[c] - total * x.quantizer.zero_point);
    bound.push_back(std::abs(bias.back()) + (magnitude << (8 * x_size - 1)));
  }
  weight_bits = std::bit_width(used_bits) + 1;
}

bool ConvLayer::is_pointwise() const {
  const auto is_plain = [](const lir::Window& window) {
    return window.kernel == 1 && window.pad_before == 0 && window.input == window.output &&
           (window.stride == 1 || window.input == 1);
  };
  return is_plain(op.rows) && is_plain(op.columns);
}

bool ConvLayer::sums_fit(int bits) const { return std::ranges::max(bound) < int64_t{1} << (bits - 1); }

}  // namespace itc::c
