#include <algorithm>

#include "export/c/targets/cortex_m4/kernels.hpp"
#include "export/c/targets/cortex_m4/requantizer.hpp"
#include "export/c/targets/cortex_m4/strip.hpp"
#include "export/c/targets/cortex_m4/tile_loop.hpp"

namespace itc::c::m4 {
namespace {

/// A layer with one tile. A pointwise layer may be `flat`: all its pixels as one row.
struct Design {
  SharedLayer layer;
  std::shared_ptr<const LayerWeights> weights;
  WideStrip strip;
  Tile tile;
  bool flat = false;

  [[nodiscard]] TileLoop loop(const Tile& shape) const {
    const double extra_steps =
        static_cast<double>(weights->extra_steps()) / static_cast<double>(layer->op.out_channels);
    return {shape,
            {.requantizer = Requantizer(layer->op.shift, layer->y),
             .channels = layer->group_outputs,
             .size = layer->y_size,
             .pixel_bytes = strip.y_pixel_bytes(),
             .multipliers_unscale = weights->multipliers_unscale(),
             .extra_steps = extra_steps}};
  }

  [[nodiscard]] Tile single() const {
    Tile one = tile;
    one.pixels = 1;
    one.unroll = std::min(tile.unroll,
                          strip.columns.output < 8 * tile.pixels ? 2 * TileLoop::kTailUnroll : TileLoop::kTailUnroll);
    return one;
  }

  [[nodiscard]] StripConv conv() const {
    const auto routine = [&](const Tile& shape) {
      const TileLoop tiles = loop(shape);
      return Routine(tiles.assembler(), tiles.cycles(1, 0));
    };
    const auto pack = [*this] {
      std::vector<std::optional<int64_t>> order(2 * tile.steps);
      for (int64_t i = 0; i < std::ssize(order); ++i) order[i] = strip.weight_index(i);
      return weights->pack(tile.channels, order);
    };
    const int64_t block_words =
        tile.format.words(tile.channels, tile.steps) + (1 + tile.format.sum_words()) * tile.channels;
    return {.layer = layer,
            .strip = strip,
            .flat = flat,
            .tile_pixels = tile.pixels,
            .gather = strip.gather(),
            .tiles = routine(tile),
            .singles = routine(single()),
            .weight_bytes = 4 * block_words * layer->op.out_channels / tile.channels + 12 * weights->extra_steps(),
            .pack = pack};
  }
};

/// Pixels by channels. Packed weights take two more registers.
std::vector<std::pair<int, int>> tile_shapes(const WeightFormat& format) {
  if (format.wide) return {{2, 2}, {1, 4}};
  if (format.kind == WeightFormat::Kind::Packed) return {{2, 3}, {3, 2}, {1, 8}};
  return {{2, 4}, {1, 8}};
}

void offer_tiles(Design design, std::vector<Kernel>& kernels) {
  const WideStrip& strip = design.strip;
  bool has_several_pixels = false;
  for (const auto& [pixels, channels] : tile_shapes(design.weights->format())) {
    if (pixels > strip.phase_pixels(0) || (pixels - 1) * strip.y_pixel_bytes() + 2 * channels > kLargestOffset)
      continue;
    if (pixels == 1 && has_several_pixels && strip.phase_pixels(0) > 3) continue;
    for (const int64_t unroll : {4, 8, 16, 32}) {
      design.tile = {design.weights->format(), pixels, channels, strip.window_pairs(), strip.pixel_bytes(), unroll};
      if (!design.tile.is_possible()) break;
      has_several_pixels = true;
      offer_segments(design.conv(), kernels);
      if (unroll >= strip.window_pairs()) break;
    }
  }
}

}  // namespace

void offer_conv(const SharedLayer& layer, std::vector<Kernel>& kernels) {
  if (!Requantizer(layer->op.shift, layer->y).is_possible()) return;
  const lir::Conv& op = layer->op;
  for (const WeightFormat& format : usable_formats(*layer)) {
    const auto weights = std::make_shared<const LayerWeights>(*layer, format);
    if (layer->is_pointwise()) offer_tiles({layer, weights, WideStrip(*layer, flat_columns(op)), {}, true}, kernels);
    if (!layer->is_pointwise() || op.rows.output > 1)
      offer_tiles({layer, weights, WideStrip(*layer, op.columns)}, kernels);
  }
}

}  // namespace itc::c::m4
