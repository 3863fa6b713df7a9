#include <algorithm>
#include <array>
#include <cmath>

#include "export/c/targets/cortex_m4/kernels.hpp"
#include "export/c/targets/cortex_m4/requantizer.hpp"
#include "export/c/whole_numbers.hpp"

namespace itc::c::m4 {
namespace {

using enum Reg;

/// A pass takes up to three taps of one kernel row, as the words (w0, w1) and (w1, w2).
constexpr int64_t kPassTaps = 3;
constexpr int64_t kLargestKernel = 128;

/// Each channel's constants: a bias for each way in which padding cuts the window, the passes' words, the multiplier.
/// In a compact record a pass takes one word, of four bytes that are extended when they are used.
struct Record {
  Record(const ConvLayer& layer, bool compact)
      : layer(layer), columns(layer.op.columns), compact(compact), sum_words(layer.sums_fit(32) ? 1 : 2) {
    for (int64_t pixel = 0; pixel < columns.output; ++pixel) {
      if (std::ranges::count(cuts, taps_inside(pixel)) == 0) cuts.push_back(taps_inside(pixel));
    }
  }

  [[nodiscard]] int64_t column(int64_t pixel, int64_t tap) const {
    return pixel * columns.stride - columns.pad_before + tap * columns.dilation;
  }

  /// The first tap that is not padding, and the one after the last.
  [[nodiscard]] std::pair<int64_t, int64_t> taps_inside(int64_t pixel) const {
    const auto taps_before = [&](int64_t limit) {
      return std::min(divide_up(std::max<int64_t>(limit - column(pixel, 0), 0), columns.dilation), columns.kernel);
    };
    return {taps_before(0), taps_before(columns.input)};
  }

  [[nodiscard]] int64_t bias_offset(int64_t pixel) const {
    return 4 * sum_words * (std::ranges::find(cuts, taps_inside(pixel)) - cuts.begin());
  }
  [[nodiscard]] int64_t pass_words() const { return compact ? 1 : 2; }
  [[nodiscard]] int64_t row_words() const {
    return columns.kernel / kPassTaps * pass_words() + (columns.kernel % kPassTaps > 0 ? 1 : 0);
  }
  [[nodiscard]] int64_t pass_offset(int64_t row, int64_t tap) const {
    return 4 * (sum_words * std::ssize(cuts) + row * row_words() + tap / kPassTaps * pass_words());
  }
  [[nodiscard]] int64_t bytes() const { return pass_offset(layer.op.rows.kernel, 0) + 4; }

  [[nodiscard]] std::vector<int32_t> pack() const {
    std::vector<int32_t> words;
    for (int64_t c = 0; c < layer.op.groups; ++c) {
      const auto weight = [&](int64_t row, int64_t tap) {
        return tap < columns.kernel ? layer.weight(c, row, tap, 0) : 0;
      };
      for (const auto& [first, end] : cuts) {
        int64_t bias = layer.bias[c];
        for (int64_t i = 0; i < layer.depth; ++i) {
          const int64_t tap = i % columns.kernel;
          if (tap < first || tap >= end) bias += int64_t{layer.weight(c, i)} * layer.op.pad_value[c];
        }
        words.push_back(static_cast<int32_t>(bias));
        if (sum_words == 2) words.push_back(static_cast<int32_t>(bias >> 32));
      }
      for (int64_t row = 0; row < layer.op.rows.kernel; ++row) {
        for (int64_t word = 0; word < row_words(); ++word) {
          const int64_t tap = word / pass_words() * kPassTaps + word % pass_words();
          const auto half = [&](int64_t first) {
            const bool has_two = compact && tap + kPassTaps <= columns.kernel;
            return has_two ? (weight(row, first) & 0xFF) + 256 * weight(row, first + 1) : weight(row, first);
          };
          words.push_back((half(tap) & 0xFFFF) + half(tap + 1) * 65536);
        }
      }
      words.push_back(layer.op.multiplier[c]);
    }
    return words;
  }

  const ConvLayer& layer;
  const lir::Window& columns;
  bool compact;
  int sum_words;
  std::vector<std::pair<int64_t, int64_t>> cuts;
};

constexpr Reg kChannel = Lr;
constexpr Reg kRecord = R1;

/// The frame holds these words, then a pointer into each input row.
enum Slot : uint8_t { kFirstRecord = 0, kOutput = 4, kOffset = 8, kTilesLeft = 12, kRows = 16 };

/// Computes a few adjacent pixels of one channel. The row pointers stand at the column `origin`.
class PixelsWriter {
 public:
  PixelsWriter(Assembler& a, const Record& record, int64_t first, int pixels, int64_t origin)
      : a_(a),
        record_(record),
        layer_(record.layer),
        first_(first),
        origin_(origin),
        sums_(registers(kRegisters - 1 - pixels, pixels)),
        highs_(registers(kRegisters - 1 - 2 * pixels, pixels * (record.sum_words - 1))),
        loads_(a, free_registers(pixels * record.sum_words)) {}

  void write() {
    std::vector<Pass> passes;
    for (int64_t row = 0; row < layer_.op.rows.kernel; ++row) {
      for (int64_t tap = 0; tap < record_.columns.kernel; tap += kPassTaps) {
        if (std::optional<Pass> pass = plan_pass(row, tap)) passes.push_back(std::move(*pass));
      }
    }
    const LoadQueue::Id y = loads_.queue(Sp, kOutput);
    const LoadQueue::Id offset = loads_.queue(Sp, kOffset);
    const LoadQueue::Id multiplier = loads_.queue(kRecord, record_.bytes() - 4);

    load_biases();
    for (const Pass& pass : passes) write_pass(pass);
    for (size_t p = 0; p < sums_.size(); ++p) {
      if (addends_[p] != sums_[p]) a_.op("mov {}, {}", sums_[p], addends_[p]);
    }
    const Reg factor = loads_.get(multiplier);
    const Reg out = loads_.get(y);
    a_.op("add {0}, {0}, {1}, lsl #{2}", out, kChannel, layer_.y_size - 1);
    const Reg spare = loads_.take();
    for (int64_t p = 0; p < std::ssize(sums_); ++p) {
      const Requantizer requantizer(layer_.op.shift, layer_.y);
      if (is_wide()) {
        requantizer.write_wide(a_, sums_[p], highs_[p], factor, loads_.get(offset), spare);
      } else {
        requantizer.write(a_, sums_[p], factor, loads_.get(offset), spare);
      }
      a_.store(is_wide() ? highs_[p] : sums_[p], out, p * layer_.op.groups * layer_.y_size, layer_.y_size);
    }
  }

 private:
  struct Pass {
    int64_t first_tap = 0;
    int64_t taps = 0;
    size_t words = 1;
    LoadQueue::Id pointer = 0;  ///< The words follow it in the queue, then the columns.
    std::vector<int64_t> columns;
  };

  [[nodiscard]] bool is_wide() const { return !highs_.empty(); }

  /// A compact record keeps r0 for the second word of a pass.
  [[nodiscard]] std::vector<Reg> free_registers(int taken) const {
    std::vector<Reg> free = registers(2, kRegisters - 3 - taken);
    if (!record_.compact) free.push_back(R0);
    return free;
  }

  /// Pixels with equal biases start from the register of the last of them.
  void load_biases() {
    addends_ = sums_;
    for (int64_t p = std::ssize(sums_) - 1; p >= 0; --p) {
      if (!is_wide() && p + 1 < std::ssize(sums_) &&
          record_.bias_offset(first_ + p) == record_.bias_offset(first_ + p + 1)) {
        addends_[p] = addends_[p + 1];
      } else {
        a_.load(sums_[p], kRecord, record_.bias_offset(first_ + p));
        if (is_wide()) a_.load(highs_[p], kRecord, record_.bias_offset(first_ + p) + 4);
      }
    }
  }

  std::optional<Pass> plan_pass(int64_t row, int64_t first_tap) {
    Pass pass{first_tap, std::min(kPassTaps, record_.columns.kernel - first_tap)};
    if (pass.taps == kPassTaps) pass.words = record_.pass_words();
    const int64_t last = record_.column(first_ + std::ssize(sums_) - 1, first_tap + pass.taps - 1);
    for (int64_t column = origin_; column <= std::min(last, record_.columns.input - 1); ++column) {
      bool is_read = false;
      for (size_t p = 0; p < sums_.size(); ++p) is_read = is_read || tap_at(pass, p, column);
      if (is_read) pass.columns.push_back(column);
    }
    if (pass.columns.empty()) return {};
    pass.pointer = loads_.queue(Sp, kRows + 4 * row);
    for (size_t word = 0; word < pass.words; ++word)
      loads_.queue(kRecord, record_.pass_offset(row, first_tap) + 4 * word);
    for (const int64_t column : pass.columns) {
      loads_.queue_through(pass.pointer, (column - origin_) * layer_.op.groups * layer_.x_size, layer_.x_size);
    }
    return pass;
  }

  /// Which tap of the pass a pixel has on a column.
  [[nodiscard]] std::optional<int64_t> tap_at(const Pass& pass, size_t pixel, int64_t column) const {
    const int64_t distance = column - record_.column(first_ + pixel, pass.first_tap);
    const int64_t tap = distance / record_.columns.dilation;
    if (distance < 0 || distance % record_.columns.dilation != 0 || tap >= pass.taps) return {};
    return tap;
  }

  /// Joining two columns in one register takes an instruction, and saves one for each pixel that reads both.
  [[nodiscard]] bool joins_next(const Pass& pass, size_t i) const {
    if (i + 1 == pass.columns.size()) return false;
    int readers = 0;
    for (size_t p = 0; p < sums_.size(); ++p) {
      readers += tap_at(pass, p, pass.columns[i]) && tap_at(pass, p, pass.columns[i + 1]) ? 1 : 0;
    }
    return readers > 1;
  }

  void write_pass(const Pass& pass) {
    std::array words = {loads_.get(pass.pointer + 1), loads_.get(pass.pointer + pass.words)};
    if (record_.compact && pass.taps == kPassTaps) {
      words[1] = R0;
      a_.op("sxtb16 r0, {}, ror #8", words[0]);
      a_.op("sxtb16 {0}, {0}", words[0]);
    }
    a_.op("add {0}, {0}, {1}, lsl #{2}", loads_.get(pass.pointer), kChannel, layer_.x_size - 1);
    for (size_t i = 0; i < pass.columns.size(); ++i) {
      const LoadQueue::Id id = pass.pointer + 1 + pass.words + i;
      const bool joined = joins_next(pass, i);
      const Reg x = loads_.get(id);
      if (joined) {
        a_.op("pkhbt {0}, {0}, {1}, lsl #16", x, loads_.get(id + 1));
        loads_.release(id + 1);
      }
      for (size_t p = 0; p < sums_.size(); ++p) {
        const std::optional<int64_t> low = tap_at(pass, p, pass.columns[i]);
        const std::optional<int64_t> high = joined ? tap_at(pass, p, pass.columns[i + 1]) : std::nullopt;
        if (!low && !high) continue;
        const int64_t tap = low ? *low : *high;
        const std::string form = low && high ? "d" : fmt::format("{}{}", low ? 'b' : 't', tap == 0 ? 'b' : 't');
        const Reg weights = words[low && high ? tap : tap / 2];
        if (is_wide()) {
          a_.op("smlal{} {}, {}, {}, {}", form, sums_[p], highs_[p], x, weights);
        } else {
          a_.op("smla{} {}, {}, {}, {}", form, sums_[p], x, weights, std::exchange(addends_[p], sums_[p]));
        }
      }
      loads_.release(id);
      i += joined ? 1 : 0;
    }
    for (size_t held = 0; held <= pass.words; ++held) loads_.release(pass.pointer + held);
  }

  Assembler& a_;
  const Record& record_;
  const ConvLayer& layer_;
  int64_t first_;
  int64_t origin_;
  std::vector<Reg> sums_;
  std::vector<Reg> highs_;  ///< The upper words, if sums have 64 bits.
  std::vector<Reg> addends_;
  LoadQueue loads_;
};

/// Writes `void depthwise(const void *const *rows, const void *records, void *y)`, for one output row.
Assembler write_row(const Record& record, int tile_pixels) {
  const ConvLayer& layer = record.layer;
  const int64_t rows = layer.op.rows.kernel;
  const int64_t width = record.columns.output;
  const int64_t x_pixel_bytes = layer.op.groups * layer.x_size;
  const auto origin = [&](int64_t pixel) { return std::max<int64_t>(record.column(pixel, 0), 0); };
  const auto is_inside = [&](int64_t pixel) {
    return pixel + tile_pixels <= width && record.column(pixel, 0) >= 0 &&
           record.column(pixel + tile_pixels - 1, record.columns.kernel - 1) < record.columns.input;
  };
  Assembler a(kRows / 4 + rows);
  a.store(R1, Sp, kFirstRecord);
  a.store(R2, Sp, kOutput);
  a.set(R3, Requantizer(layer.op.shift, layer.y).offset());
  a.store(R3, Sp, kOffset);
  for (int64_t r = 0; r < rows; ++r) {
    a.load(R3, R0, 4 * r);
    a.add(R3, R3, origin(0) * x_pixel_bytes);
    a.store(R3, Sp, kRows + 4 * r);
  }

  for (int64_t first = 0; first < width;) {
    const int pixels = static_cast<int>(std::min<int64_t>(tile_pixels, width - first));
    int64_t tiles = 1;
    while (is_inside(first) && is_inside(first + tiles * pixels)) ++tiles;
    const auto write_channel = [&] {
      PixelsWriter(a, record, first, pixels, origin(first)).write();
      a.add(kRecord, kRecord, record.bytes());
      a.add(kChannel, kChannel, 1);
    };
    const auto test_channel = [&] {
      if (layer.op.groups > 256) a.set(R3, layer.op.groups);
      a.op("cmp {}, {}", kChannel, layer.op.groups > 256 ? "r3" : fmt::format("#{}", layer.op.groups));
    };
    a.counted_loop(tiles, kTilesLeft, R3, [&] {
      a.load(kRecord, Sp, kFirstRecord);
      a.set(kChannel, 0);
      a.loop(static_cast<double>(layer.op.groups), write_channel, test_channel);
      if (first + pixels == width) return;
      a.add_in_frame(kOutput, pixels * layer.op.groups * layer.y_size, R3);
      for (int64_t r = 0; r < rows; ++r) {
        a.add_in_frame(kRows + 4 * r, (origin(first + pixels) - origin(first)) * x_pixel_bytes, R3);
      }
    });
    first += tiles * pixels;
  }
  return a;
}

Kernel make_kernel(const SharedLayer& layer, const Record& record, int pixels) {
  const Assembler row = write_row(record, pixels);
  const auto write = [layer, record, pixels](Unit& unit, const Operands& operands) {
    const std::string name =
        write_row(record, pixels).define(unit, "depthwise", {"const void *const *", "const void *", "void *"});
    return fmt::format("{}({}, {}, {});\n", name, operands.input(0), unit.constant(record.pack()), operands.outputs[0]);
  };
  return {.rows = 1,
          .reads_pad_rows = true,
          .cycles = std::llround(row.cycles()) * layer->op.batch * layer->op.rows.output,
          .flash_bytes = row.bytes() + record.bytes() * layer->op.groups,
          .stack_bytes = row.stack_bytes(),
          .write = write};
}

}  // namespace

void offer_depthwise(const SharedLayer& layer, std::vector<Kernel>& kernels) {
  const lir::Conv& op = layer->op;
  const int64_t reach = (op.columns.kernel - 1) * op.columns.dilation;
  if (layer->x_size > 2 || layer->w_size > 2 || !Requantizer(op.shift, layer->y).is_possible() ||
      layer->depth > kLargestKernel || reach > kLargestKernel) {
    return;
  }
  for (const bool compact : {false, true}) {
    if (compact && (layer->weight_bits > 8 || op.columns.kernel < kPassTaps)) break;
    const Record record(*layer, compact);
    for (int pixels = 1; pixels <= std::min<int64_t>(op.columns.output, 7 / record.sum_words); ++pixels) {
      const int64_t x_span = ((pixels - 1) * op.columns.stride + reach) * layer->x_size;
      if (std::max<int64_t>(x_span, (pixels - 1) * layer->y_size) * op.groups > kLargestOffset) break;
      kernels.push_back(make_kernel(layer, record, pixels));
    }
  }
}

}  // namespace itc::c::m4
