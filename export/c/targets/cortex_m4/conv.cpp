#include <algorithm>
#include <cmath>

#include "export/c/targets/cortex_m4/kernels.hpp"
#include "export/c/targets/cortex_m4/requantizer.hpp"
#include "export/c/targets/cortex_m4/strip.hpp"
#include "export/c/targets/cortex_m4/tile_loop.hpp"
#include "export/c/whole_numbers.hpp"

namespace itc::c::m4 {
namespace {

/// A layer with one tile. A pointwise layer may be `flat`: all its pixels as one row.
struct Design {
  SharedLayer layer;
  std::shared_ptr<const LayerWeights> weights;
  Strip strip;
  Tile tile;
  bool flat = false;

  [[nodiscard]] TileLoop loop(const Tile& shape) const {
    const double extra_steps =
        static_cast<double>(weights->extra_steps()) / static_cast<double>(layer->op.out_channels);
    return {shape,
            {.requantizer = Requantizer(layer->op.shift, layer->y),
             .channels = layer->group_outputs,
             .size = layer->y_size,
             .pixel_bytes = strip.phases * layer->op.out_channels * layer->y_size,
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

  [[nodiscard]] int64_t phase_pixels(int64_t phase) const {
    return divide_up(std::max<int64_t>(strip.columns.output - phase, 0), strip.phases);
  }

  /// Those of a row that do not fill a tile.
  [[nodiscard]] int64_t single_pixels() const {
    int64_t count = 0;
    for (int64_t phase = 0; phase < strip.phases; ++phase) count += phase_pixels(phase) % tile.pixels;
    return count;
  }

  [[nodiscard]] std::string write(Unit& unit, const Operands& operands, const StripDriver& driver) const {
    std::vector<std::optional<int64_t>> order(2 * tile.steps);
    for (int64_t i = 0; i < std::ssize(order); ++i) order[i] = strip.weight_index(i);
    const std::vector<int32_t> words = weights->pack(tile.channels, order);
    const std::string tiles = loop(tile).define(unit);
    const std::string singles = single_pixels() > 0 ? loop(single()).define(unit) : "NULL";
    return (flat ? fmt::format("const void *x = {};\n", operands.input(0)) : "") +
           driver.write(unit, operands, flat ? "&x" : operands.input(0), words, tiles, singles);
  }
};

/// Offers the design with strips of a few lengths: a longer one costs RAM and saves calls.
void offer_segments(const Design& design, std::vector<Kernel>& kernels) {
  const ConvLayer& layer = *design.layer;
  const Strip& strip = design.strip;
  const Tile& tile = design.tile;
  const int64_t singles = design.single_pixels();
  const TileLoop tiles = design.loop(tile);
  const TileLoop tail = design.loop(design.single());
  const Assembler gather = strip.write_gather(1);
  const int64_t rows = layer.op.groups * (design.flat ? 1 : layer.op.batch * layer.op.rows.output);
  const int64_t block_words = tile.format.words(tile.channels, tile.steps) + 2 * tile.channels;

  const int64_t longest = design.phase_pixels(0);
  for (const int64_t tile_count : {1, 4, 12, 32}) {
    const int64_t segment = std::min(tile_count * tile.pixels, longest);
    const StripDriver driver{strip, segment, tile.pixels};
    const int64_t calls = driver.strips();
    const double cycles = driver.cycles() + tiles.cycles(calls, (strip.columns.output - singles) / tile.pixels) +
                          tail.cycles(singles > 0 ? strip.phases : 0, singles);
    Kernel kernel{.rows = design.flat ? 0 : 1,
                  .reads_pad_rows = true,
                  .cycles = std::llround(cycles * static_cast<double>(rows)),
                  .flash_bytes = 4 * block_words * layer.op.out_channels / tile.channels + StripDriver::kCodeBytes +
                                 gather.bytes() + tiles.assembler().bytes() +
                                 (singles > 0 ? tail.assembler().bytes() : 0),
                  .scratch_bytes = strip.bytes(segment),
                  .stack_bytes = tiles.assembler().stack_bytes() + driver.stack_bytes(),
                  .write = [=](Unit& unit, const Operands& operands) { return design.write(unit, operands, driver); }};
    if (design.flat && layer.op.groups == 1) {
      // A segment's inputs are all in the strip before its outputs are written.
      const int64_t growth = layer.op.out_channels * layer.y_size - layer.op.in_channels * layer.x_size;
      kernel.lead = std::max<int64_t>(growth, 0) * (calls - 1) * segment;
    }
    kernels.push_back(std::move(kernel));
    if (segment == longest) break;
  }
}

/// Pixels by channels. Packed weights take two more registers.
std::vector<std::pair<int, int>> tile_shapes(const WeightFormat& format) {
  if (format.kind == WeightFormat::Kind::Packed) return {{2, 3}, {3, 2}, {1, 8}};
  return {{2, 4}, {1, 8}};
}

void offer_tiles(Design design, std::vector<Kernel>& kernels) {
  const Strip& strip = design.strip;
  const int64_t y_pixel_bytes = strip.phases * design.layer->op.out_channels * design.layer->y_size;
  bool has_several_pixels = false;
  for (const auto& [pixels, channels] : tile_shapes(design.weights->format())) {
    if (pixels > design.phase_pixels(0) || (pixels - 1) * y_pixel_bytes + 2 * channels > kLargestOffset) continue;
    if (pixels == 1 && has_several_pixels && design.phase_pixels(0) > 3) continue;
    for (const int64_t unroll : {4, 8, 16, 32}) {
      design.tile = {design.weights->format(), pixels, channels, strip.window_pairs(), strip.pixel_bytes(), unroll};
      if (!design.tile.is_possible()) break;
      has_several_pixels = true;
      offer_segments(design, kernels);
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
    if (layer->is_pointwise()) {
      const int64_t pixels = op.batch * op.rows.output * op.columns.output;
      offer_tiles({layer, weights, Strip(*layer, {.input = pixels, .output = pixels}), {}, true}, kernels);
    }
    if (!layer->is_pointwise() || op.rows.output > 1) offer_tiles({layer, weights, Strip(*layer, op.columns)}, kernels);
  }
}

}  // namespace itc::c::m4
