#include <algorithm>
#include <cmath>

#include "export/c/targets/cortex_m4/kernels.hpp"
#include "export/c/targets/cortex_m4/requantizer.hpp"
#include "export/c/targets/cortex_m4/strip.hpp"
#include "export/c/targets/cortex_m4/tile.hpp"
#include "export/c/text.hpp"
#include "export/c/whole_numbers.hpp"
#include "ir/lir/elements.hpp"

namespace itc::c::m4 {
namespace {

using enum Reg;

constexpr int64_t kDriverBytes = 440;
constexpr int64_t kFlatDriverBytes = 200;
constexpr int64_t kTailUnroll = 6;

/// Writes `void tiles(const void *strip, const void *weights, void *y, int32_t count)`, which computes all channels of
/// a group for `count` tiles' pixels.
class TilesWriter {
 public:
  TilesWriter(const Strip& strip, const LayerWeights& weights, const Tile& tile)
      : layer_(strip.layer),
        weights_(weights),
        tile_(tile),
        requantizer_(layer_.op.shift, layer_.y),
        y_pixel_bytes_(strip.phases * layer_.op.out_channels * layer_.y_size) {
    a_.store(R1, Sp, kFirstWeights);
    a_.store(R2, Sp, kOutput);
    a_.store(R3, Sp, kTilesLeft);
    a_.set(R3, requantizer_.offset());
    a_.store(R3, Sp, kOffset);
    call_cycles_ = a_.cycles();
    a_.loop(
        1, [&] { write_pixels(); },
        [&] {
          a_.op("subs r3, r3, #1");
          a_.store(R3, Sp, kTilesLeft);
        });
  }

  [[nodiscard]] double cycles(int64_t calls, int64_t tiles) const {
    return call_cycles_ * static_cast<double>(calls) + (a_.cycles() - call_cycles_ + 2) * static_cast<double>(tiles);
  }
  [[nodiscard]] const Assembler& assembler() const { return a_; }

 private:
  enum Slot : uint8_t {
    kFirstWeights = 0,
    kOutput = 4,
    kTilesLeft = 8,
    kOffset = 12,
    kLastOutput = 16,
    kLastInput = 20
  };

  /// Takes the output pointer in r2, and leaves it there.
  void write_pixels() {
    const int64_t blocks = layer_.group_outputs / tile_.channels;
    const int64_t block_bytes = tile_.channels * layer_.y_size;
    if (blocks > 1) {
      a_.add(R2, R2, blocks * block_bytes);
      a_.store(R2, Sp, kLastOutput);
      Reg y = R2;
      Reg last = R2;
      a_.loop(
          static_cast<double>(blocks), [&] { std::tie(y, last) = write_block(tile_, true); },
          [&] { a_.op("cmp {}, {}", y, last); });
    } else if (blocks == 1) {
      write_block(tile_, false);
    }
    if (const int64_t rest = layer_.group_outputs % tile_.channels; rest > 0) {
      Tile tail = tile_;
      tail.channels = static_cast<int>(rest);
      if (blocks > 2) tail.unroll = std::min(tail.unroll, kTailUnroll);
      write_block(tail, false);
    }
    a_.load(R2, Sp, kOutput);
    a_.load(Tile::kWeights, Sp, kFirstWeights);
    a_.load(R3, Sp, kTilesLeft);
    a_.add(Tile::kInputs, Tile::kInputs, tile_.pixels * tile_.pixel_bytes);
    a_.add(R2, R2, tile_.pixels * y_pixel_bytes_ - layer_.group_outputs * layer_.y_size);
    a_.store(R2, Sp, kOutput);
  }

  /// Returns the registers that hold the next output and, in a loop, the end of the outputs.
  std::pair<Reg, Reg> write_block(const Tile& tile, bool in_loop) {
    int64_t offset = tile.write_sums(a_, true, kLastInput);
    if (weights_.extra_steps() > 0) {
      const double share = static_cast<double>(tile.channels) / static_cast<double>(layer_.op.out_channels);
      offset = tile.write_extra_steps(a_, offset, share * static_cast<double>(weights_.extra_steps()));
    }
    tile.write_separation(a_);

    std::vector<Reg> free = tile.spare_registers();
    const Reg spare = free.back();
    if (requantizer_.needs_spare()) free.pop_back();
    LoadQueue loads(a_, free);
    const LoadQueue::Id y = loads.queue(Sp, kOutput);
    const LoadQueue::Id rounding = loads.queue(Sp, kOffset);
    for (int c = 0; c < tile.channels; ++c) loads.queue(Tile::kWeights, offset + 4 * c);
    const LoadQueue::Id last = in_loop ? loads.queue(Sp, kLastOutput) : y;
    for (int c = 0; c < tile.channels; ++c) {
      const LoadQueue::Id multiplier = rounding + 1 + c;
      const Reg factor = loads.get(multiplier);
      for (int p = 0; p < tile.pixels; ++p) {
        const Reg sum = tile.sum(p, c);
        const int scale_bits = weights_.multipliers_unscale() ? 0 : tile.format.scale_bits(c);
        if (scale_bits > 0) a_.op("asr {0}, {0}, #{1}", sum, scale_bits);
        requantizer_.write(a_, sum, factor, loads.get(rounding), spare);
        a_.store(sum, loads.get(y), p * y_pixel_bytes_ + c * layer_.y_size, layer_.y_size);
        loads.donate(sum);
      }
      loads.release(multiplier);
    }
    const Reg next = loads.get(y);
    const Reg end = loads.get(last);
    a_.add(Tile::kWeights, Tile::kWeights, offset + 4 * tile.channels);
    a_.add(next, next, tile.channels * layer_.y_size);
    a_.store(next, Sp, kOutput);
    return {next, end};
  }

  const ConvLayer& layer_;
  const LayerWeights& weights_;
  Tile tile_;
  Requantizer requantizer_;
  int64_t y_pixel_bytes_;
  Assembler a_{6};
  double call_cycles_ = 0;
};

/// A layer with one tile. A pointwise layer may be `flat`: all its pixels as one row.
struct Design {
  SharedLayer layer;
  std::shared_ptr<const LayerWeights> weights;
  Strip strip;
  Tile tile;
  bool flat = false;

  [[nodiscard]] Tile single() const {
    Tile one = tile;
    one.pixels = 1;
    one.unroll = std::min(tile.unroll, strip.columns.output < 8 * tile.pixels ? 2 * kTailUnroll : kTailUnroll);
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

  [[nodiscard]] int64_t padded_columns() const {
    const lir::Window& w = strip.columns;
    const int64_t after = (w.output - 1) * w.stride - w.pad_before + (w.kernel - 1) * w.dilation + 1 - w.input;
    return std::max<int64_t>(w.pad_before, 0) + std::max<int64_t>(after, 0);
  }

  [[nodiscard]] std::string write(Unit& unit, const Operands& operands, int64_t segment) const {
    std::vector<std::optional<int64_t>> order(2 * tile.steps);
    for (int64_t i = 0; i < std::ssize(order); ++i) order[i] = strip.weight_index(i);
    const std::vector<int32_t> words = weights->pack(tile.channels, order);
    const auto define_tiles = [&](const Tile& shape) {
      return TilesWriter(strip, *weights, shape)
          .assembler()
          .define(unit, "tiles", {"const void *", "const void *", "void *", "int32_t"});
    };
    const std::vector<int64_t> pad(layer->op.pad_value.begin(), layer->op.pad_value.end());
    const lir::Window& w = strip.columns;
    const auto number = [](int64_t value) { return fmt::to_string(value); };
    unit.include("kernels/cortex_m4/conv.h");
    const std::string name = unit.define(
        "conv",
        fill_template("cortex_m4_conv",
                      {{"columns", fmt::format("{}, {}, {}, {}, {}, {}", w.input, w.output, w.kernel, w.stride,
                                               w.dilation, w.pad_before)},
                       {"kernel_rows", number(layer->op.rows.kernel)},
                       {"is_padded", number(padded_columns() > 0 ? 1 : 0)},
                       {"groups", number(layer->op.groups)},
                       {"x_group_bytes", number(layer->group_inputs * layer->x_size)},
                       {"y_group_bytes", number(layer->group_outputs * layer->y_size)},
                       {"w_group_bytes", number(layer->op.groups > 1 ? 4 * std::ssize(words) / layer->op.groups : 0)},
                       {"column_step", number(strip.column_step)},
                       {"phases", number(strip.phases)},
                       {"stride", number(strip.stride)},
                       {"column_bytes", number(2 * strip.column_elements)},
                       {"segment", number(segment)},
                       {"tile_pixels", number(tile.pixels)},
                       {"gather", strip.write_gather(1).define(
                                      unit, "gather", {"const void *const *", "int32_t", "void *", "int32_t"})},
                       {"tiles", define_tiles(tile)},
                       {"singles", single_pixels() > 0 ? define_tiles(single()) : "NULL"}}),
        flat && layer->op.groups == 1 ? kFlatDriverBytes : kDriverBytes);
    return fmt::format("{}{}({}, {}, {}, {}, {});\n",
                       flat ? fmt::format("const void *x = {};\n", operands.input(0)) : "", name,
                       flat ? "&x" : operands.input(0), unit.constant(words),
                       padded_columns() > 0 ? unit.constant(lir::encode(pad, layer->x_size)) : "NULL",
                       operands.outputs[0], operands.scratch);
  }
};

/// Offers the design with strips of a few lengths: a longer one costs RAM and saves calls.
void offer_segments(const Design& design, std::vector<Kernel>& kernels) {
  const ConvLayer& layer = *design.layer;
  const Strip& strip = design.strip;
  const Tile& tile = design.tile;
  const int64_t singles = design.single_pixels();
  const TilesWriter tiles(strip, *design.weights, tile);
  const TilesWriter tail(strip, *design.weights, design.single());
  const Assembler gather = strip.write_gather(1);
  const double column_cycles = strip.write_gather(2).cycles() - gather.cycles();
  const int64_t rows = layer.op.groups * (design.flat ? 1 : layer.op.batch * layer.op.rows.output);
  const int64_t block_words = tile.format.words(tile.channels, tile.steps) + 2 * tile.channels;

  const int64_t longest = design.phase_pixels(0);
  for (const int64_t tile_count : {1, 4, 12, 32}) {
    const int64_t segment = std::min(tile_count * tile.pixels, longest);
    const int64_t calls = strip.phases * divide_up(longest, segment);
    const int64_t columns = strip.columns.output * strip.stride + calls * (strip.columns.kernel - strip.stride);
    const double cycles =
        static_cast<double>(calls + design.padded_columns()) * (gather.cycles() - column_cycles + 30) +
        static_cast<double>(columns) * column_cycles +
        tiles.cycles(calls, (strip.columns.output - singles) / tile.pixels) +
        tail.cycles(singles > 0 ? strip.phases : 0, singles) + 30;
    Kernel kernel{.rows = design.flat ? 0 : 1,
                  .reads_pad_rows = true,
                  .cycles = std::llround(cycles * static_cast<double>(rows)),
                  .flash_bytes = 4 * block_words * layer.op.out_channels / tile.channels + kDriverBytes +
                                 gather.bytes() + tiles.assembler().bytes() +
                                 (singles > 0 ? tail.assembler().bytes() : 0),
                  .scratch_bytes = strip.bytes(segment),
                  .stack_bytes = tiles.assembler().stack_bytes() + 112 + 4 * layer.op.rows.kernel,
                  .write = [=](Unit& unit, const Operands& operands) { return design.write(unit, operands, segment); }};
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
