#include "export/c/targets/generic.hpp"

#include <algorithm>

#include "export/c/portable.hpp"
#include "export/c/targets/conv_layer.hpp"
#include "ir/whole_numbers.hpp"

namespace itc::c {
namespace {

/// As kernels/packed_conv.h reads them.
lir::Bytes pack_weights(const ConvLayer& layer, int bits) {
  const int64_t run = divide_up(layer.depth * bits, 8);
  lir::Bytes bytes(run * layer.op.out_channels);
  for (int64_t c = 0; c < layer.op.out_channels; ++c) {
    for (int64_t i = 0; i < layer.depth; ++i)
      bytes[c * run + i % run] |= static_cast<std::byte>((layer.weight(c, i) & ((1 << bits) - 1)) << (i / run * bits));
  }
  return bytes;
}

}  // namespace

std::vector<Kernel> generic_kernels(const Site& site) {
  if (!std::holds_alternative<lir::Conv>(site.node.op) || site.input(1).quantizer.bits > 8) return {};
  const ConvLayer layer(site);
  if (layer.weight_bits > 4 || layer.is_depthwise() || !layer.sums_fit(32)) return {};
  const int bits = layer.weight_bits <= 2 ? 2 : 4;
  const auto adapt = [bits, packed = pack_weights(layer, bits)](lir::KernelCall& call) {
    std::ranges::find(call.fields, "w_size", &lir::KernelCall::Field::designator)->value = bits;
    call.arguments[1] = lir::KernelCall::Array{.name = "weights", .data = packed};
  };
  return {variant_kernel(site, "packed_conv", "kernels/packed_conv.h", {2400, 256, 70, 7}, adapt)};
}

}  // namespace itc::c
