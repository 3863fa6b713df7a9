// A vector holds 16 channels of 8 bits, or 8 of 16. Products of bytes are summed in 16 bits for as long as the weights
// allow, and then move to sums of 32 bits. Padding is never read: a window that reaches into it has a bias of its own.

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>

#include "export/c/targets/cortex_m55/kernels.hpp"
#include "export/c/targets/layer_facts.hpp"
#include "ir/whole_numbers.hpp"

namespace itc::c::m55 {
namespace {

using enum Reg;

constexpr Reg kRows = R0;
constexpr Reg kWeights = R1;
constexpr Reg kOutput = R2;
constexpr Reg kPlace = R3;  ///< The offset in each row of the first channel under the window's first column.
constexpr std::array kRowPointers = {R4, R5, R6};
constexpr Reg kPixelsLeft = R8;
constexpr Reg kFirstWeights = R10;
constexpr Reg kHalfShift = R11;  ///< With 2^15 here, VQDMLAH adds the upper half of each word.

/// The taps of all kinds of window together, each of which is written out.
constexpr int64_t kMostTaps = 1000;

/// Adjacent output pixels whose windows have the same columns inside the input.
struct Run {
  int64_t pixels = 0;
  int64_t first_column = 0;
  int64_t end_column = 0;
};

std::vector<Run> list_runs(const lir::Window& w) {
  std::vector<Run> runs;
  for (int64_t output = 0; output < w.output; ++output) {
    const auto columns_before = [&](int64_t input) {
      return std::min(divide_up(std::max<int64_t>(input + w.pad_before - output * w.stride, 0), w.dilation), w.kernel);
    };
    const Run run{1, columns_before(0), columns_before(w.input)};
    if (!runs.empty() && runs.back().first_column == run.first_column && runs.back().end_column == run.end_column) {
      ++runs.back().pixels;
    } else {
      runs.push_back(run);
    }
  }
  return runs;
}

/// Stored as a vector of weights for each tap, the multipliers, and the biases of each run. Lane i of sum s is for
/// channel `i * sums() + s`.
struct Block {
  int lanes = 8;
  int64_t channels = 8;  ///< Fewer than the lanes in the last block.

  [[nodiscard]] int sums() const { return lanes / 4; }
  [[nodiscard]] int lane_size() const { return 16 / lanes; }
  [[nodiscard]] bool is_partial() const { return channels < lanes; }
};

class Depthwise {
 public:
  Depthwise(SharedLayer layer, const Requantizer& requantizer, int lanes)
      : layer_(std::move(layer)),
        requantizer_(requantizer),
        runs_(list_runs(layer_->op.columns)),
        whole_{lanes, lanes} {
    const int64_t rest = layer_->op.out_channels % lanes;
    last_ = {rest > 8 ? 16 : 8, rest};
  }

  [[nodiscard]] bool is_short_enough() const { return std::ssize(runs_) * layer_->depth <= kMostTaps; }

  [[nodiscard]] int64_t weight_bytes() const {
    return whole_blocks() * bytes_of(whole_) + (last_.channels > 0 ? bytes_of(last_) : 0);
  }

  [[nodiscard]] std::vector<int32_t> pack() const {
    std::vector<int32_t> words;
    for (int64_t first = 0; first < layer_->op.out_channels; first += whole_.lanes) {
      pack_block(words, first / whole_.lanes < whole_blocks() ? whole_ : last_, first);
    }
    return words;
  }

  /// `void depthwise(const void *const *rows, const void *weights, void *y)`
  [[nodiscard]] Listing write() const {
    const lir::Conv& op = layer_->op;
    const int64_t pixel_bytes = op.in_channels * layer_->x_size;
    Assembler a(0, true);
    a.add(kFirstWeights, kWeights, 0);
    a.set(kHalfShift, 1 << 15);
    a.set(kPlace, -op.columns.pad_before * pixel_bytes);
    requantizer_.load_offset(a);
    if (last_.channels > 0) a.predicate_on(last_.channels * last_.lane_size(), kRowPointers[0]);
    for (size_t run = 0; run < runs_.size(); ++run) {
      const std::vector<std::vector<int64_t>> groups = group_taps(runs_[run]);
      a.repeat_with(kPixelsLeft, runs_[run].pixels, [&] {
        a.add(kWeights, kFirstWeights, 0);
        a.repeat_with(Lr, whole_blocks(), [&] {
          BlockWriter(a, *this, whole_).write(groups, run, true);
          a.add(kPlace, kPlace, whole_.lanes * layer_->x_size);
        });
        if (last_.channels > 0) BlockWriter(a, *this, last_).write(groups, run, false);
        a.add(kPlace, kPlace, op.columns.stride * pixel_bytes - whole_blocks() * whole_.lanes * layer_->x_size);
      });
    }
    return a.finish();
  }

 private:
  class BlockWriter {
   public:
    BlockWriter(Assembler& a, const Depthwise& kernel, const Block& block)
        : a_(a), kernel_(kernel), layer_(*kernel.layer_), block_(block), weights_(a, kWeights) {
      for (int i = 0; i < block.sums(); ++i) sums_.push_back({i});
      for (int i = block.sums(); i < 8; ++i) free_.push_back({i});
    }

    void write(const std::vector<std::vector<int64_t>>& groups, size_t run, bool moves_on) {
      const int64_t multipliers = layer_.depth * block_.lanes * layer_.w_size;
      const int64_t biases = multipliers + 4 * block_.lanes * static_cast<int64_t>(run + 1);
      for (const Vector sum : sums_) load_words(sum, biases + 16 * sum.index);
      for (const std::vector<int64_t>& taps : groups) {
        kernel_.has_bytes() ? add_byte_products(taps) : add_long_products(taps.front());
      }
      const Requantizer& requantizer = kernel_.requantizer_;
      if (requantizer.spoils_offset()) requantizer.load_offset(a_);
      for (const Vector sum : sums_) {
        const Vector multiplier = take();
        load_words(multiplier, multipliers + 16 * sum.index);
        requantizer.scale(a_, sum, multiplier);
        free_.push_back(multiplier);
      }
      requantizer.narrow(a_, sums_, take());
      const auto store = [&] {
        a_.op("{} q0, [{}], #{}", requantizer.store(sums_.size(), block_.is_partial()), kOutput,
              block_.channels * layer_.y_size);
      };
      block_.is_partial() ? a_.predicated(store) : store();
      if (moves_on) weights_.move_to(kernel_.bytes_of(block_));
    }

   private:
    Vector take() {
      const Vector vector = free_.front();
      free_.pop_front();
      return vector;
    }

    void load_words(Vector to, int64_t offset) { a_.op("vldrw.u32 {}, {}", to, weights_.at(offset, 4)); }

    Vector load_weights(int64_t tap) {
      const Load load{layer_.w_size, block_.lane_size(), true};
      const Vector to = take();
      load.write(a_, to, load.address(weights_, tap * block_.lanes * layer_.w_size));
      return to;
    }

    Vector load_inputs(int64_t tap) {
      const lir::Window& columns = layer_.op.columns;
      const auto [row, column] = std::div(tap, columns.kernel);
      if (std::exchange(row_, row) != row) {
        const Reg pointer = kRowPointers[row % kRowPointers.size()];
        a_.load(pointer, kRows, 4 * row);
        a_.op("add {0}, {0}, {1}", pointer, kPlace);
        inputs_.emplace(a_, pointer);
      }
      const int64_t pixel_bytes = layer_.op.in_channels * layer_.x_size;
      const Load load{layer_.x_size, block_.lane_size(), pixel_bytes % 4 == 0};
      const std::string address = load.address(*inputs_, column * columns.dilation * pixel_bytes, block_.is_partial());
      const Vector to = take();
      const auto write_load = [&] { load.write(a_, to, address, block_.is_partial()); };
      block_.is_partial() ? a_.predicated(write_load) : write_load();
      return to;
    }

    void add_long_products(int64_t tap) {
      const Vector x = load_inputs(tap);
      const Vector w = load_weights(tap);
      const Vector even = take();
      a_.op("vmullb.s16 {}, {}, {}", even, x, w);
      a_.op("vadd.i32 q0, q0, {}", even);
      a_.op("vmullt.s16 {0}, {0}, {1}", x, w);
      a_.op("vadd.i32 q1, q1, {}", x);
      free_.insert(free_.end(), {even, w, x});
    }

    /// With 16 lanes, the even and the odd channels each have a vector of products.
    void add_byte_products(const std::vector<int64_t>& taps) {
      const size_t halves = sums_.size() / 2;
      std::vector<Vector> totals;
      for (const int64_t tap : taps) {
        const Vector x = load_inputs(tap);
        std::optional<Vector> w;
        for (size_t half = 0; half < halves; ++half) {
          if (!w) w = load_weights(tap);
          // Where no register is to spare, a product takes the place of its weights, which are loaded again.
          const bool is_last = half + 1 == halves;
          const Vector product = is_last || free_.empty() ? *w : take();
          a_.op("{} {}, {}, {}", halves == 1 ? "vmul.i16" : half == 0 ? "vmullb.s8" : "vmullt.s8", product, x, *w);
          if (product.index == w->index) w.reset();
          if (is_last) free_.push_back(x);
          if (totals.size() == half) {
            totals.push_back(product);
          } else {
            a_.op("vadd.i16 {0}, {0}, {1}", totals[half], product);
            free_.push_back(product);
          }
        }
      }
      for (size_t half = 0; half < halves; ++half) {
        a_.op("vqdmlah.s32 {}, {}, {}", sums_[half + halves], totals[half], kHalfShift);
        a_.op("vmovlb.s16 {0}, {0}", totals[half]);
        a_.op("vadd.i32 {0}, {0}, {1}", sums_[half], totals[half]);
        free_.push_back(totals[half]);
      }
    }

    Assembler& a_;
    const Depthwise& kernel_;
    const ConvLayer& layer_;
    Block block_;
    Cursor weights_;
    std::optional<Cursor> inputs_;
    int64_t row_ = -1;
    std::vector<Vector> sums_;
    std::deque<Vector> free_;
  };

  [[nodiscard]] bool has_bytes() const { return layer_->x_size == 1 && layer_->w_size == 1; }
  [[nodiscard]] int64_t whole_blocks() const { return layer_->op.out_channels / whole_.lanes; }

  [[nodiscard]] int64_t bytes_of(const Block& block) const {
    return block.lanes * (layer_->depth * layer_->w_size + 4 + 4 * std::ssize(runs_));
  }

  [[nodiscard]] bool is_inside(const Run& run, int64_t tap) const {
    const int64_t column = tap % layer_->op.columns.kernel;
    return column >= run.first_column && column < run.end_column;
  }

  /// The taps of a run, in groups whose products add up within 16 bits in every channel.
  [[nodiscard]] std::vector<std::vector<int64_t>> group_taps(const Run& run) const {
    std::vector<std::vector<int64_t>> groups;
    std::vector<int32_t> magnitudes(layer_->op.out_channels);
    const auto add_tap = [&](int64_t tap) {
      for (size_t c = 0; c < magnitudes.size(); ++c) magnitudes[c] += std::abs(layer_->weight(c, tap));
    };
    for (int64_t tap = 0; tap < layer_->depth; ++tap) {
      if (!is_inside(run, tap)) continue;
      add_tap(tap);
      if (groups.empty() || !has_bytes() || std::ranges::max(magnitudes) > kHalfWordCapacity) {
        groups.emplace_back();
        std::ranges::fill(magnitudes, 0);
        add_tap(tap);
      }
      groups.back().push_back(tap);
    }
    return groups;
  }

  void pack_block(std::vector<int32_t>& words, const Block& block, int64_t first) const {
    const ConvLayer& layer = *layer_;
    const size_t start = words.size();
    words.resize(start + bytes_of(block) / 4);
    for (int64_t c = 0; c < block.channels; ++c) {
      for (int64_t tap = 0; tap < layer.depth; ++tap) {
        const int64_t byte = (tap * block.lanes + c) * layer.w_size;
        const uint32_t weight = static_cast<uint32_t>(layer.weight(first + c, tap)) & ((1U << 8 * layer.w_size) - 1);
        words[start + byte / 4] |= static_cast<int32_t>(weight << byte % 4 * 8);
      }
      size_t at = start + layer.depth * block.lanes * layer.w_size / 4 + c % block.sums() * 4 + c / block.sums();
      words[at] = layer.op.multiplier[first + c];
      for (const Run& run : runs_) {
        int64_t bias = layer.bias[first + c];
        for (int64_t tap = 0; tap < layer.depth; ++tap) {
          if (!is_inside(run, tap)) bias += int64_t{layer.weight(first + c, tap)} * layer.op.pad_value[first + c];
        }
        words[at += block.lanes] = static_cast<int32_t>(bias);
      }
    }
  }

  SharedLayer layer_;
  Requantizer requantizer_;
  std::vector<Run> runs_;
  Block whole_;
  Block last_;
};

}  // namespace

void offer_depthwise(const SharedLayer& layer, const Requantizer& requantizer, std::vector<Kernel>& kernels) {
  const bool is_all_bytes = layer->x_size == 1 && layer->w_size == 1 && layer->y_size == 1;
  for (int lanes = 8; lanes <= (is_all_bytes ? 16 : 8); lanes *= 2) {
    const Depthwise depthwise(layer, requantizer, lanes);
    if (!depthwise.is_short_enough()) return;
    const Listing code = depthwise.write();
    const auto write = [depthwise, code](Unit& unit, const Operands& operands) {
      return fmt::format("{}({}, {}, {});\n",
                         code.define(unit, "depthwise", {"const void *const *", "const void *", "void *"}),
                         operands.input(0), unit.constant(depthwise.pack()), operands.outputs[0]);
    };
    kernels.push_back({.rows = 1,
                       .reads_pad_rows = true,
                       .cycles = std::llround(code.cycles()) * layer->op.batch * layer->op.rows.output,
                       .flash_bytes = code.bytes() + depthwise.weight_bytes(),
                       .stack_bytes = code.stack_bytes(),
                       .write = write});
  }
}

}  // namespace itc::c::m55
