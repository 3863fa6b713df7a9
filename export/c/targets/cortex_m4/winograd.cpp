// Winograd's F(2x2, 3x3) in integers. With
//   B = [1 0 -1 0; 0 1 1 0; 0 -1 1 0; 0 1 0 -1], G = [2 0 0; 1 1 1; 1 -1 1; 0 0 2], A = [1 1 1 0; 0 1 -1 -1],
// the sum over input channels of A ((G w G') * (B x B')) A' is exactly four times the 2x2 outputs under a 4x4 patch.

#include <algorithm>
#include <array>
#include <cmath>

#include "export/c/targets/cortex_m4/kernels.hpp"
#include "export/c/targets/cortex_m4/requantizer.hpp"
#include "export/c/targets/cortex_m4/strip.hpp"
#include "export/c/targets/cortex_m4/tile.hpp"

namespace itc::c::m4 {
namespace {

using enum Reg;

constexpr int kPatches = 2;  ///< Side by side, so four pixels of two rows.
constexpr int kBlock = 4;    ///< Output channels at a time.
constexpr int kPositions = 16;
constexpr int64_t kMostInputs = 84;  ///< Keeps the strip's offsets in reach.

/// A row of B.
struct Combination {
  int first;
  std::string_view instruction;
  int second;
};
constexpr std::array<Combination, 4> kCombinations = {
    {{0, "ssub16", 2}, {1, "sadd16", 2}, {2, "ssub16", 1}, {1, "ssub16", 3}}};

/// For each block: the steps of each position, then each channel's bias and multiplier.
std::vector<int32_t> pack_weights(const WideStrip& strip, const Tile& tile) {
  constexpr int kG[4][3] = {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};
  const ConvLayer& layer = strip.layer;
  std::vector<int32_t> words;
  for (int64_t first = 0; first < layer.op.out_channels; first += kBlock) {
    for (int position = 0; position < kPositions; ++position) {
      pack_steps(words, tile.format, kBlock, tile.steps, [&](int64_t c, int64_t element) {
        int32_t sum = 0;
        for (int tap = 0; tap < 9; ++tap) {
          const int32_t weight = layer.weight(first + c, tap / 3, tap % 3, *strip.weight_index(element));
          sum += kG[position / 4][tap / 3] * kG[position % 4][tap % 3] * weight;
        }
        return sum;
      });
    }
    for (int64_t c = first; c < first + kBlock; ++c) {
      words.insert(words.end(), {static_cast<int32_t>(4 * layer.bias[c]), layer.op.multiplier[c]});
    }
  }
  return words;
}

/// Writes a function like TileLoop's. After the strip, the scratch has a slot for each position: the transformed inputs
/// of both patches, then a block's sums.
class WinogradWriter {
 public:
  WinogradWriter(const WideStrip& strip, const Tile& tile) : strip_(strip), layer_(strip.layer), tile_(tile) {}

  [[nodiscard]] int64_t slot_bytes() const { return kPatches * (tile_.pixel_bytes + 4 * kBlock); }

  [[nodiscard]] Assembler write(int64_t strip_bytes, double tiles) const {
    Assembler a(10);
    for (const auto& [reg, slot] : {std::pair(R0, kStrip), {R1, kFirstWeights}, {R2, kOutput}, {R3, kTilesLeft}})
      a.store(reg, Sp, slot);
    a.add(R0, R0, strip_bytes);
    a.store(R0, Sp, kSlots);
    a.add(R0, R0, kPositions * slot_bytes());
    a.store(R0, Sp, kSlotsEnd);
    a.set(R0, requantizer().offset());
    a.store(R0, Sp, kOffset);
    const auto write_tile = [&] {
      transform_inputs(a);
      a.load(Tile::kWeights, Sp, kFirstWeights);
      a.counted_loop(layer_.op.out_channels / kBlock, kBlocksLeft, R2, [&] {
        multiply(a);
        transform_outputs(a);
      });
      a.add_in_frame(kOutput, (2 * kPatches - 1) * pixel_bytes(), R2);
      a.add_in_frame(kStrip, 2 * kPatches * strip_.pixel_bytes(), R2);
    };
    a.loop(tiles, write_tile, [&] { a.count_down(kTilesLeft, R2); });
    return a;
  }

 private:
  enum Slot : uint8_t {
    kStrip = 0,
    kFirstWeights = 4,
    kOutput = 8,
    kTilesLeft = 12,
    kSlots = 16,
    kSlotsEnd = 20,
    kOffset = 24,
    kBlocksLeft = 28,
    kChannelsLeft = 32,
    kLastInput = 36,
  };

  [[nodiscard]] Requantizer requantizer() const { return {layer_.op.shift + 2, layer_.y}; }
  [[nodiscard]] int64_t pixel_bytes() const { return layer_.op.out_channels * layer_.y_size; }

  /// Two channels at a time. r1 and r2 point to the two halves of the slots.
  void transform_inputs(Assembler& a) const {
    a.load(R0, Sp, kStrip);
    a.load(R1, Sp, kSlots);
    a.add(R2, R1, kPositions / 2 * slot_bytes());
    a.set(Lr, tile_.steps);
    const auto write_pair = [&] {
      constexpr int kColumns = 2 * kPatches + 2;
      LoadQueue loads(a, registers(4, 9));
      for (const Combination& rows : kCombinations) {
        for (int column = 0; column < kColumns; ++column) {
          for (const int row : {rows.first, rows.second})
            loads.queue(R0, column * strip_.pixel_bytes() + row * tile_.pixel_bytes);
        }
      }
      for (int i = 0; i < 4; ++i) {
        const auto id = [&](int column) { return static_cast<LoadQueue::Id>(2 * (i * kColumns + column)); };
        for (int column = 0; column < kColumns; ++column) {
          const Reg second = loads.get(id(column) + 1);
          a.op("{0} {1}, {1}, {2}", kCombinations[i].instruction, loads.get(id(column)), second);
          loads.release(id(column) + 1);
        }
        for (int patch = 0; patch < kPatches; ++patch) {
          for (int j = 0; j < 4; ++j) {
            const auto& [first, instruction, second] = kCombinations[j];
            a.op("{} r3, {}, {}", instruction, loads.get(id(2 * patch + first)), loads.get(id(2 * patch + second)));
            a.store(R3, i < 2 ? R1 : R2, (i % 2 * 4 + j) * slot_bytes() + patch * tile_.pixel_bytes);
          }
        }
        for (int column = 0; column < kColumns; ++column) loads.release(id(column));
      }
      for (const Reg pointer : {R0, R1, R2}) a.add(pointer, pointer, 4);
    };
    a.loop(static_cast<double>(tile_.steps), write_pair, [&] { a.op("subs lr, lr, #1"); });
  }

  void multiply(Assembler& a) const {
    a.load(Tile::kInputs, Sp, kSlots);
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
    a.load(R3, Sp, kOutput);
    a.add(R0, Tile::kInputs, kPatches * tile_.pixel_bytes - kPositions * slot_bytes());
    a.add(R2, R0, kPositions / 2 * slot_bytes());
    a.counted_loop(kBlock, kChannelsLeft, R4, [&] {
      for (int patch = 0; patch < kPatches; ++patch) transform_patch(a, patch);
      for (const Reg pointer : {R0, R2}) a.add(pointer, pointer, 4 * kPatches);
      a.add(Tile::kWeights, Tile::kWeights, 8);
      a.add(R3, R3, layer_.y_size);
    });
    a.store(R3, Sp, kOutput);
  }

  void transform_patch(Assembler& a, int patch) const {
    LoadQueue loads(a, registers(4, 10));
    const LoadQueue::Id bias = loads.queue(Tile::kWeights, 0);
    for (int position = 0; position < kPositions; ++position) {
      loads.queue(position < kPositions / 2 ? R0 : R2, position % (kPositions / 2) * slot_bytes() + 4 * patch);
    }
    const LoadQueue::Id multiplier = loads.queue(Tile::kWeights, 4);
    const LoadQueue::Id offset = loads.queue(Sp, kOffset);
    const auto id = [&](int row, int column) { return bias + 1 + 4 * row + column; };
    const auto combine = [&](std::string_view instruction, LoadQueue::Id into, LoadQueue::Id other, bool is_last_use) {
      const Reg sum = loads.get(into);
      a.op("{0} {1}, {1}, {2}", instruction, sum, loads.get(other));
      if (is_last_use) loads.release(other);
    };
    // Applies one column of A to four values, which leaves the results in the first two.
    const auto fold = [&](int index, const auto& at) {
      if (index == 1 || index == 2) combine("add", at(0), at(index), false);
      if (index >= 2) combine("sub", at(1), at(index), true);
    };
    for (int row = 0; row < 4; ++row) {
      // All four outputs hold this position once.
      if (row == 1) combine("add", id(1, 1), bias, true);
      for (int column = 0; column < 4; ++column) fold(column, [&](int k) { return id(row, k); });
      for (int column = 0; column < 2; ++column) fold(row, [&](int k) { return id(k, column); });
    }
    const Reg rounding = loads.get(offset);
    const Reg spare = loads.take();
    const Reg below = loads.take();
    a.add(below, R3, layer_.op.columns.output * pixel_bytes());
    for (int output = 0; output < 4; ++output) {
      const Reg sum = loads.get(id(output / 2, output % 2));
      requantizer().write(a, sum, loads.get(multiplier), rounding, spare);
      a.store(sum, output < 2 ? R3 : below, (2 * patch + output % 2) * pixel_bytes(), layer_.y_size);
    }
  }

  WideStrip strip_;
  const ConvLayer& layer_;
  Tile tile_;
};

bool suits(const ConvLayer& layer) {
  const lir::Conv& op = layer.op;
  const auto is_plain = [](const lir::Window& window, int64_t multiple) {
    return window.kernel == 3 && window.stride == 1 && window.dilation == 1 && window.output % multiple == 0;
  };
  return is_plain(op.rows, 2) && is_plain(op.columns, 2 * kPatches) && op.groups == 1 && layer.x_size == 1 &&
         op.in_channels >= 8 && op.in_channels <= kMostInputs && op.in_channels % 2 == 0 &&
         op.out_channels % kBlock == 0 && 3 * op.out_channels * layer.y_size <= kLargestOffset &&
         layer.weight_bits <= 12 && layer.sums_fit(30) && op.shift <= 60 &&
         Requantizer(op.shift, layer.y).is_possible();
}

}  // namespace

void offer_winograd(const SharedLayer& layer, std::vector<Kernel>& kernels) {
  if (!suits(*layer)) return;
  const lir::Conv& op = layer->op;
  const WideStrip strip(*layer, op.columns, 1);
  // Weights of 4 bits grow to at most 72, and inputs to 512, so that the sums of a shared format fit 24 bits.
  const WeightFormat format = layer->weight_bits <= 4 ? WeightFormat{WeightFormat::Kind::Shared, 8} : WeightFormat{};
  const Tile tile{format, kPatches, kBlock, op.in_channels / 2, 2 * op.in_channels, 16};
  const WinogradWriter writer(strip, tile);
  for (const int64_t tiles : {1, 2, 4, 8}) {
    const StripDriver driver{strip, strip.gather(), std::min(2 * kPatches * tiles, op.columns.output), 2 * kPatches};
    const int64_t strip_bytes = strip.bytes(driver.segment) / 4 * 4;
    const Assembler code = writer.write(
        strip_bytes, static_cast<double>(op.columns.output) / (2 * kPatches * static_cast<double>(driver.strips())));
    const auto write = [layer, strip, driver, tile, code](Unit& unit, const Operands& operands) {
      const std::string name = code.define(unit, "winograd", {"const void *", "const void *", "void *", "int32_t"});
      // The second output row's window adds one row to the first's.
      return fmt::format("const void *patch_rows[4] = {{{0}[0], {0}[1], {0}[2], {0}[5]}};\n", operands.input(0)) +
             driver.write(unit, operands, "patch_rows", pack_weights(strip, tile), name, "NULL");
    };
    const double cycles = driver.cycles() + code.cycles() * static_cast<double>(driver.strips());
    kernels.push_back({.rows = 2,
                       .reads_pad_rows = true,
                       .cycles = std::llround(cycles) * op.batch * op.rows.output / 2,
                       .flash_bytes = op.out_channels * (kPositions * format.words(kBlock, tile.steps) + 8) +
                                      code.bytes() + driver.gather.code().bytes() + StripDriver::kCodeBytes,
                       .scratch_bytes = strip_bytes + kPositions * writer.slot_bytes(),
                       .stack_bytes = code.stack_bytes() + driver.stack_bytes() + 16,
                       .write = write});
    if (driver.strips() == 1) break;
  }
}

}  // namespace itc::c::m4
