// Winograd's F(2x2, 3x3) in integers. With
//   B = [1 0 -1 0; 0 1 1 0; 0 -1 1 0; 0 1 0 -1], G = [1 0 0; 1 1 1; 1 -1 1; 0 0 1], A = [2 1 1 0; 0 1 -1 -2],
// the sum over input channels of A ((G w G') * (B x B')) A' is exactly four times the 2x2 outputs under a 4x4 patch.

#include <algorithm>
#include <array>
#include <cmath>

#include "export/c/targets/cortex_m4/kernels.hpp"
#include "export/c/targets/cortex_m4/requantizer.hpp"
#include "export/c/targets/cortex_m4/tile.hpp"
#include "export/c/targets/cortex_m4/winograd_weights.hpp"
#include "ir/whole_numbers.hpp"

namespace itc::c::m4 {
namespace {

using enum Reg;

constexpr int kPatches = 2;  ///< Side by side in a tile.
constexpr int64_t kTilePixels = 4;
constexpr int kBlock = WinogradWeights::kBlock;
constexpr int kPositions = WinogradWeights::kPositions;
constexpr int64_t kMostInputs = 136;  ///< Keeps offsets in reach.

/// A row of B.
struct Combination {
  int first;
  std::string_view instruction;
  int second;
};
constexpr std::array<Combination, 4> kCombinations = {
    {{0, "ssub16", 2}, {1, "sadd16", 2}, {2, "ssub16", 1}, {1, "ssub16", 3}}};

/// Writes `void winograd(void *scratch, const void *weights, void *y, int32_t pixels)` for two rows of at least one
/// tile. The last tile may overlap the one before it.
///
/// The scratch starts with the strip, whose place a block of transformed weights takes later. Then each tile has a slot
/// for each position: the transformed inputs of both patches, and a block's sums. In the last word, the caller gives
/// the bytes from the first output row to the second, or 0 if there is none.
class WinogradWriter {
 public:
  WinogradWriter(const WideStrip& strip, const WinogradWeights& weights, int64_t segment)
      : strip_(strip),
        layer_(strip.layer),
        weights_(weights),
        tile_{weights.transformed_format(), kPatches, kBlock, weights.steps(), 4 * weights.steps(), 16},
        slots_offset_(
            std::max(round_up(strip.bytes(segment), 4), weights.is_plain() ? weights.transformed_bytes() : 0)),
        below_offset_(slots_offset_ + divide_up(segment, kTilePixels) * kPositions * slot_bytes()) {}

  [[nodiscard]] int64_t below_offset() const { return below_offset_; }
  [[nodiscard]] Requantizer requantizer() const { return {layer_.op.shift + weights_.scale_bits(), layer_.y}; }

  /// The estimate is for this many tiles.
  [[nodiscard]] Assembler write(double tiles) const {
    Assembler a(kFrameBytes / 4);
    a.add(R4, R0, below_offset_);
    a.load(R4, R4, 0);
    a.load(R5, R1, 0);
    a.add(R1, R1, 4);
    a.add(R3, R3, -kTilePixels);
    for (const auto& [reg, slot] :
         {std::pair(R0, kScratch), {R1, kWeights}, {R2, kOutput}, {R3, kLastPixel}, {R4, kBelow}, {R5, kOffset}})
      a.store(reg, Sp, slot);
    for_each_tile(a, tiles, [&] { transform_inputs(a); });
    a.counted_loop(layer_.op.out_channels / kBlock, kBlocksLeft, R2, [&] {
      if (weights_.is_plain()) {
        a.load(R0, Sp, kWeights);
        a.load(R1, Sp, kScratch);
        weights_.write_transform(a);
      }
      for_each_tile(a, tiles, [&] {
        multiply(a);
        transform_outputs(a);
      });
      a.add_in_frame(kWeights, weights_.stored_bytes() + 8 * kBlock, R2);
      a.add_in_frame(kOutput, kBlock * layer_.y_size, R2);
    });
    return a;
  }

 private:
  enum Slot : uint8_t {
    kScratch = 0,
    kWeights = 4,
    kOutput = 8,
    kLastPixel = 12,
    kBelow = 16,
    kOffset = 20,
    kPixel = 24,
    kSlotsEnd = 28,
    kBlocksLeft = 32,
    kChannelsLeft = 36,
    kLastInput = 40,
    kFrameBytes = 44,
  };

  [[nodiscard]] int64_t slot_bytes() const { return kPatches * (tile_.pixel_bytes + 4 * kBlock); }
  [[nodiscard]] int64_t pixel_bytes() const { return layer_.op.out_channels * layer_.y_size; }

  /// The body finds the tile's first slot in r0.
  void for_each_tile(Assembler& a, double tiles, const std::function<void()>& body) const {
    a.load(R0, Sp, kScratch);
    a.add(R0, R0, slots_offset_);
    a.set(R4, 0);
    const auto write_tile = [&] {
      a.store(R4, Sp, kPixel);
      a.add(R4, R0, kPositions * slot_bytes());
      a.store(R4, Sp, kSlotsEnd);
      body();
      for (const auto& [reg, slot] : {std::pair(R0, kSlotsEnd), {R2, kPixel}, {R3, kLastPixel}}) a.load(reg, Sp, slot);
      a.add(R4, R2, kTilePixels);
      a.op("cmp r4, r3");
      a.op("it gt");
      a.op("movgt r4, r3");
    };
    a.loop(tiles, write_tile, [&] { a.op("cmp r2, r3"); });
  }

  /// Points to the tile's first pixel, from a word of the frame. It spoils r4 and r5.
  static void point_at_pixel(Assembler& a, Reg to, Slot first, int64_t bytes) {
    a.load(to, Sp, first);
    a.load(R4, Sp, kPixel);
    a.set(R5, bytes);
    a.op("mla {0}, r4, r5, {0}", to);
  }

  /// Two channels at a time. r0 and r2 point to the two halves of the tile's columns, and r1 into its slots.
  void transform_inputs(Assembler& a) const {
    constexpr int kColumns = 2 * kPatches + 2;
    a.add(R1, R0, 0);
    point_at_pixel(a, R0, kScratch, strip_.pixel_bytes());
    a.add(R2, R0, kColumns / 2 * strip_.pixel_bytes());
    a.set(Lr, tile_.steps);
    const auto write_pair = [&] {
      LoadQueue loads(a, registers(4, 9));
      for (const Combination& rows : kCombinations) {
        for (int column = 0; column < kColumns; ++column) {
          for (const int row : {rows.first, rows.second})
            loads.queue(column < kColumns / 2 ? R0 : R2,
                        column % (kColumns / 2) * strip_.pixel_bytes() + row * tile_.pixel_bytes);
        }
      }
      for (int i = 0; i < 4; ++i) {
        const auto id = [&](int column) { return 2 * (i * kColumns + column); };
        for (int column = 0; column < kColumns; ++column) {
          const Reg second = loads.get(id(column) + 1);
          a.op("{0} {1}, {1}, {2}", kCombinations[i].instruction, loads.get(id(column)), second);
          loads.release(id(column) + 1);
        }
        for (int patch = 0; patch < kPatches; ++patch) {
          for (int j = 0; j < 4; ++j) {
            const auto& [first, instruction, second] = kCombinations[j];
            a.op("{} r3, {}, {}", instruction, loads.get(id(2 * patch + first)), loads.get(id(2 * patch + second)));
            a.store(R3, R1, j * slot_bytes() + patch * tile_.pixel_bytes);
          }
        }
        for (int column = 0; column < kColumns; ++column) loads.release(id(column));
        a.add(R1, R1, i < 3 ? 4 * slot_bytes() : 4 - 12 * slot_bytes());
      }
      for (const Reg pointer : {R0, R2}) a.add(pointer, pointer, 4);
    };
    a.loop(static_cast<double>(tile_.steps), write_pair, [&] { a.op("subs lr, lr, #1"); });
  }

  void multiply(Assembler& a) const {
    a.load(Tile::kWeights, Sp, weights_.is_plain() ? kScratch : kWeights);
    const auto write_position = [&] {
      const int64_t weight_bytes = tile_.write_sums(a, false, kLastInput);
      tile_.write_separation(a);
      for (int c = 0; c < kBlock; ++c) {
        for (int p = 0; p < kPatches; ++p) {
          if (tile_.format.scale_bits(c) > 0) a.op("asr {0}, {0}, #{1}", tile_.sum(p, c), tile_.format.scale_bits(c));
          a.store(tile_.sum(p, c), Tile::kInputs, kPatches * tile_.pixel_bytes + 4 * (c * kPatches + p));
        }
      }
      a.load(R2, Sp, kSlotsEnd);
      a.add(Tile::kWeights, Tile::kWeights, weight_bytes);
      a.add(Tile::kInputs, Tile::kInputs, slot_bytes());
    };
    a.loop(kPositions, write_position, [&] { a.op("cmp {}, r2", Tile::kInputs); });
  }

  /// A channel at a time. r0 and r2 point to its sums in the two halves of the slots, and r3 to its first output.
  void transform_outputs(Assembler& a) const {
    point_at_pixel(a, R3, kOutput, pixel_bytes());
    a.load(Tile::kWeights, Sp, kWeights);
    a.add(Tile::kWeights, Tile::kWeights, weights_.stored_bytes());
    a.add(R0, Tile::kInputs, kPatches * tile_.pixel_bytes - kPositions * slot_bytes());
    a.add(R2, R0, kPositions / 2 * slot_bytes());
    a.counted_loop(kBlock, kChannelsLeft, R4, [&] {
      for (int patch = 0; patch < kPatches; ++patch) transform_patch(a, patch);
      for (const Reg pointer : {R0, R2}) a.add(pointer, pointer, 4 * kPatches);
      a.add(Tile::kWeights, Tile::kWeights, 8);
      a.add(R3, R3, layer_.y_size);
    });
  }

  void transform_patch(Assembler& a, int patch) const {
    LoadQueue loads(a, registers(4, 10));
    const LoadQueue::Id bias = loads.queue(Tile::kWeights, 0);
    for (int position = 0; position < kPositions; ++position) {
      loads.queue(position < kPositions / 2 ? R0 : R2, position % (kPositions / 2) * slot_bytes() + 4 * patch);
    }
    const LoadQueue::Id multiplier = loads.queue(Tile::kWeights, 4);
    const LoadQueue::Id offset = loads.queue(Sp, kOffset);
    const LoadQueue::Id distance = loads.queue(Sp, kBelow);
    const auto id = [&](int row, int column) { return bias + 1 + 4 * row + column; };
    // Applies one column of A to four values, which leaves the results in the first two.
    const auto fold = [&](int index, const auto& at) {
      if (index == 0) return;
      const Reg value = loads.get(at(index));
      if (index == 1) a.op("add {0}, {1}, {0}, lsl #1", loads.get(at(0)), value);
      if (index == 2) a.op("add {0}, {0}, {1}", loads.get(at(0)), value);
      if (index == 1) return;
      a.op("sub {0}, {0}, {1}, lsl #{2}", loads.get(at(1)), value, index - 2);
      loads.release(at(index));
    };
    for (int row = 0; row < 4; ++row) {
      // All four outputs hold this position once.
      if (row == 1) {
        a.op("add {0}, {0}, {1}", loads.get(id(1, 1)), loads.get(bias));
        loads.release(bias);
      }
      for (int column = 0; column < 4; ++column) fold(column, [&](int k) { return id(row, k); });
      for (int column = 0; column < 2; ++column) fold(row, [&](int k) { return id(k, column); });
    }
    const Reg below = loads.get(distance);
    const Reg spare = loads.take();
    a.op("add {0}, {0}, r3", below);
    // The second row goes first, since the first overwrites it where there is none.
    for (int output = 3; output >= 0; --output) {
      const Reg sum = loads.get(id(output / 2, output % 2));
      requantizer().write(a, sum, loads.get(multiplier), loads.get(offset), spare);
      a.store(sum, output < 2 ? R3 : below, (2 * patch + output % 2) * pixel_bytes(), layer_.y_size);
    }
  }

  WideStrip strip_;
  const ConvLayer& layer_;
  WinogradWeights weights_;
  Tile tile_;
  int64_t slots_offset_;
  int64_t below_offset_;
};

bool suits(const ConvLayer& layer) {
  const lir::Conv& op = layer.op;
  const auto is_plain = [](const lir::Window& w) { return w.kernel == 3 && w.stride == 1 && w.dilation == 1; };
  return is_plain(op.rows) && is_plain(op.columns) && op.rows.output > 1 && op.columns.output >= kTilePixels &&
         op.groups == 1 && layer.x_size == 1 && op.in_channels >= 8 && op.in_channels <= kMostInputs &&
         op.out_channels % kBlock == 0 && 3 * op.out_channels * layer.y_size <= kLargestOffset &&
         layer.weight_bits <= 12 && op.shift <= 54 && Requantizer(op.shift, layer.y).is_possible();
}

std::vector<WeightFormat> stored_formats(const ConvLayer& layer) {
  using Kind = WeightFormat::Kind;
  // Weights of 4 bits grow to at most 72, and inputs to 512, so that the sums of a shared format fit 24 bits.
  std::vector<WeightFormat> formats = {layer.weight_bits <= 4 ? WeightFormat{Kind::Shared, 8} : WeightFormat{}};
  if (layer.weight_bits <= 8) formats.push_back({Kind::Bytes, 8});
  if (layer.weight_bits <= 5) formats.push_back({Kind::Packed, layer.weight_bits, true});
  return formats;
}

Kernel make_kernel(const SharedLayer& layer, const WideStrip& strip, const WinogradWeights& weights, int64_t segment) {
  const lir::Conv& op = layer->op;
  const StripDriver driver{strip, strip.gather(), segment};
  const WinogradWriter writer(strip, weights, segment);
  const int64_t width = op.columns.output;
  const int64_t tiles = width / segment * divide_up(segment, kTilePixels) + divide_up(width % segment, kTilePixels);
  const auto strips = static_cast<double>(driver.strips());
  const Assembler code = writer.write(static_cast<double>(tiles) / strips);
  const auto write = [layer, weights, driver, writer, code](Unit& unit, const Operands& operands) {
    const std::string name = code.define(unit, "winograd", {"const void *", "const void *", "void *", "int32_t"});
    // The second output row's window adds one row to the first's.
    return fmt::format("const void *patch_rows[4] = {{{0}[0], {0}[1], {0}[2], {0}[5]}};\n", operands.input(0)) +
           fmt::format("itc_store({}, 4, {}, ({} - 1) * {});\n", operands.scratch, writer.below_offset() / 4,
                       operands.row_count, layer->op.columns.output * driver.strip.y_pixel_bytes()) +
           driver.write(unit, operands, "patch_rows", weights.pack(writer.requantizer().offset()), name, "NULL");
  };
  return {.rows = 2,
          .reads_pad_rows = true,
          .cycles = std::llround(driver.cycles() + code.cycles() * strips) * op.batch * divide_up(op.rows.output, 2),
          .flash_bytes = op.out_channels * (weights.stored_bytes() / kBlock + 8) + code.bytes() +
                         driver.gather.code().bytes() + driver.code_bytes(),
          .scratch_bytes = writer.below_offset() + 4,
          .stack_bytes = code.stack_bytes() + driver.stack_bytes() + 16,
          .write = write};
}

}  // namespace

void offer_winograd(const SharedLayer& layer, std::vector<Kernel>& kernels) {
  if (!suits(*layer)) return;
  const int64_t width = layer->op.columns.output;
  const WideStrip strip(*layer, layer->op.columns, 1);
  for (const WeightFormat& format : stored_formats(*layer)) {
    const WinogradWeights weights(strip, format);
    if (!layer->sums_fit(32 - weights.scale_bits())) continue;
    for (int64_t tiles = 1; tiles <= 8 && tiles / 2 * kTilePixels < width; tiles *= 2) {
      // The last segment holds a whole tile too.
      int64_t segment = std::min(tiles * kTilePixels, width);
      while (width % segment != 0 && width % segment < kTilePixels) ++segment;
      kernels.push_back(make_kernel(layer, strip, weights, segment));
    }
  }
}

}  // namespace itc::c::m4
