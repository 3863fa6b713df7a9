// Linear layers and products of two matrices.

#include <algorithm>
#include <cmath>

#include "export/c/targets/scalar/kernels.hpp"
#include "export/c/targets/scalar/tiling.hpp"

namespace itc::c::scalar {
namespace {

Kernel linear_kernel(const Core& core, const SharedLayer& layer, const Tile& tile, int64_t outliers = 0) {
  const lir::Conv& op = layer->op;
  const Scaler scaler(core, *layer);
  const int64_t rows = op.batch * op.rows.output * op.columns.output;
  const Tiling tiling(core, tile, round_up(op.out_channels, tile.nested ? 4 : 1), scaler, outliers);
  const bool leaves_nested = tile.nested && tile.span == 1;
  const int64_t code_bytes = tiling.inlined_bytes() + (tile.nested ? 200 : 80);
  const auto write = [=](Unit& unit, const Operands& operands) {
    Tiling::Constants constants;
    tiling.pack([&](int64_t c, int64_t k) { return c < layer->op.out_channels ? layer->weight(c, k) : 0; }, constants);
    Specialization call("kernels/scalar/linear.h", "scalar_linear");
    tiling.describe(call);
    return call.set("rows", rows)
        .set("x_size", layer->x_size)
        .set("outputs", layer->op.out_channels)
        .set("is_nested", leaves_nested ? 1 : 0)
        .read(operands.input(0))
        .read(unit.constant(constants.weights))
        .read(unit.constant(scaler.channels(*layer)))
        .read(constants.outliers.empty() ? "NULL" : unit.constant(constants.outliers))
        .write(operands.outputs[0])
        .write(operands.scratch)
        .fix(tiling.define_dot(unit))
        .fix(tiling.define_tail(unit))
        .call(unit, code_bytes);
  };
  const double unnesting = leaves_nested ? 4 * core.cycles * static_cast<double>(tile.depth + op.out_channels) : 0;
  return {.cycles = std::llround(tiling.cycles() + unnesting) * rows,
          .flash_bytes = tiling.weight_bytes() + tiling.outlier_bytes() + 8 * op.out_channels +
                         tiling.assembly_bytes() + code_bytes,
          .scratch_bytes = tiling.sums_bytes(),
          .stack_bytes = kTileStackBytes,
          .write = write};
}

void offer_nested(const Core& core, const SharedLayer& layer, std::vector<Kernel>& kernels) {
  const std::vector<int64_t> outliers = count_outliers(core.nested_spans, layer->op.out_channels, layer->depth,
                                                       [&](int64_t c, int64_t k) { return layer->weight(c, k); });
  for (size_t i = 0; i < outliers.size(); ++i) {
    const int span = core.nested_spans[i];
    if (span > 1 && (layer->x_size > 1 || layer->depth >= kDeepestPaired)) continue;
    for (const int64_t unroll : {2, 8}) {
      const Tile tile{.channels = core.nested_channels,
                      .span = span,
                      .direct_size = layer->x_size,
                      .nested = true,
                      .depth = layer->depth,
                      .unroll = unroll};
      kernels.push_back(linear_kernel(core, layer, tile, outliers[i]));
    }
  }
}

Kernel matmul_kernel(const Core& core, const Site& site, const Tile& tile, int64_t width) {
  const auto& op = std::get<lir::MatMul>(site.node.op);
  const Scaler scaler(core, std::span(&op.multiplier, 1), op.shift, matmul_bound(site), site.output());
  const Tiling tiling(core, tile, width, scaler);
  const int64_t code_bytes = tiling.inlined_bytes() + 1000;
  const auto write = [=](Unit& unit, const Operands& operands) {
    Specialization call("kernels/scalar/matmul.h", "scalar_matmul");
    tiling.describe(call);
    return call.set("multiplier", scaler.encode(op.multiplier))
        .pass_matrices(unit, site, operands)
        .fix(tiling.define_dot(unit))
        .call(unit, code_bytes);
  };
  const double band = core.cycles * static_cast<double>((op.depth + 4) * (7 * width + 3 * op.rows)) +
                      tiling.cycles() * static_cast<double>(divide_up(op.rows, tile.pixels));
  return {.cycles = std::llround(band) * divide_up(op.columns, width) * element_count(op.batch),
          .flash_bytes =
              tiling.assembly_bytes() + code_bytes + std::ssize(site.input(0).data) + std::ssize(site.input(1).data),
          .scratch_bytes = tiling.sums_bytes() + op.depth * tile.step_bytes() + 8 * width + tiling.weight_bytes(),
          .stack_bytes = kTileStackBytes,
          .write = write};
}

}  // namespace

void offer_linear(const Core& core, const SharedLayer& layer, std::vector<Kernel>& kernels) {
  if (!layer->is_pointwise() || layer->op.groups > 1) return;
  if (layer->weight_bits <= 8) offer_nested(core, layer, kernels);
  for (const int bits : storage_bits(*layer)) {
    for (const int64_t unroll : {2, 8}) {
      kernels.push_back(linear_kernel(core, layer,
                                      {.channels = core.linear_channels,
                                       .weight_bits = bits,
                                       .direct_size = layer->x_size,
                                       .depth = layer->depth,
                                       .unroll = unroll}));
    }
  }
}

void offer_matmul(const Core& core, const Site& site, std::vector<Kernel>& kernels) {
  const auto* op = std::get_if<lir::MatMul>(&site.node.op);
  if (op == nullptr || !fits_tiles(site)) return;
  for (Tile tile : core.plain_tiles) {
    tile.channels = static_cast<int>(std::min<int64_t>(tile.channels, op->columns));
    tile.weight_bits = 16;
    tile.depth = op->depth;
    tile.unroll = 8;
    for (int64_t bands = 1; bands == 1 || 4 * bands <= op->columns; bands += 1 + bands / 2) {
      const int64_t width = round_up(divide_up(op->columns, bands), tile.channels);
      if (width <= op->columns) kernels.push_back(matmul_kernel(core, site, tile, width));
    }
  }
}

}  // namespace itc::c::scalar
