#include "export/c/targets/cortex_m55/tile.hpp"

#include <array>

namespace itc::c::m55 {
namespace {

using enum Reg;

/// VMLADAVA adds only to even registers.
constexpr std::array kSums = {R0, R2, R4, R6, R8, R10, R12, Lr};
constexpr Reg kOutput = R1;
constexpr Reg kWeights = R3;
constexpr std::array kInputs = {R5, R7};
constexpr Reg kTurnsLeft = Requantizer::kOffset;
constexpr Reg kBlocksLeft = R11;
constexpr int kWeightsSlot = Assembler::kFirstSlot;
constexpr int kCountSlot = Assembler::kFirstSlot + 4;

/// q0 and q1 hold inputs, and q2 and q3 weights.
constexpr std::array kResults = {Vector{4}, Vector{5}};
constexpr Vector kConstant{6};
constexpr Vector kPacked{7};

/// A block is requantized during the first steps of the next, which leave the integer unit idle.
class TileWriter {
 public:
  TileWriter(const Tile& tile, const Requantizer& requantizer)
      : tile_(tile),
        requantizer_(requantizer),
        head_(tile.steps() < tile.unroll * 3 / 2 ? tile.steps() : tile.unroll),
        turns_((tile.depth / tile.lanes() - head_) / tile.unroll),
        keeps_offset_(turns_ < 2 && !requantizer.spoils_offset()),
        cursors_{{a_, kInputs[0]}, {a_, kInputs[1]}, {a_, kWeights}} {}

  Routine write() {
    a_.store(R1, Sp, kWeightsSlot);
    a_.store(R3, Sp, kCountSlot);
    a_.add(kInputs[0], R0, 0);
    a_.add(kOutput, R2, 0);
    if (keeps_offset_) requantizer_.load_offset(a_);
    if (const int64_t rest = tile_.depth % tile_.lanes(); rest > 0) a_.predicate_on(rest * tile_.lane_size(), R0);
    const double call_cycles = a_.cycles_so_far();
    a_.loop(1, [&] { write_pixels(); }, [&] { a_.count_down(kCountSlot, kBlocksLeft); });
    return {a_.finish(), call_cycles};
  }

 private:
  Cursor& weights() { return cursors_[2]; }

  void write_pixels() {
    a_.load(kWeights, Sp, kWeightsSlot);
    if (tile_.pixels == 2) a_.add(kInputs[1], kInputs[0], tile_.x_pixel_bytes);
    write_blocks();
    const int64_t done = (tile_.blocks() - 1) * tile_.channels;
    write_outputs((tile_.first_channel(tile_.blocks() - 1) - done) * requantizer_.size());
    output_.restart_at(tile_.pixels * tile_.y_pixel_bytes - done * requantizer_.size());
    cursors_[0].restart_at(tile_.pixels * tile_.x_pixel_bytes);
  }

  void write_blocks() {
    const int64_t blocks = tile_.blocks();
    const auto write_later_head = [&] {
      write_outputs(0);
      output_.restart_at(tile_.channels * requantizer_.size());
      write_steps(0, head_);
    };
    const std::vector<Cursor> at_start = cursors_;
    write_steps(0, head_);
    if (blocks == 1 || head_ == tile_.steps()) {
      write_rest();
      return a_.repeat_with(kBlocksLeft, blocks - 1, [&] {
        write_later_head();
        write_rest();
      });
    }
    // The first block has nothing to requantize, and joins the loop after its head.
    const int joint = a_.new_label();
    a_.set(kBlocksLeft, blocks);
    a_.op("b {}f", joint);
    cursors_ = at_start;
    const auto write_block = [&] {
      a_.repeat(1 - 1 / static_cast<double>(blocks), write_later_head);
      a_.place(joint);
      write_rest();
    };
    a_.loop(static_cast<double>(blocks), write_block, [&] { a_.op("subs {0}, {0}, #1", kBlocksLeft); });
  }

  /// The steps after the head.
  void write_rest() {
    const int64_t looped = turns_ < 2 ? 0 : turns_ * tile_.unroll;
    if (looped > 0) {
      const int64_t x_bytes = tile_.unroll * tile_.lanes() * tile_.x_size;
      const std::array<int64_t, 3> turn_bytes = {x_bytes, tile_.pixels == 2 ? x_bytes : 0,
                                                 tile_.vector_offset(tile_.unroll, 0)};
      a_.repeat_with(kTurnsLeft, turns_, [&] {
        const std::vector<Cursor> at_top = cursors_;
        write_steps(head_, tile_.unroll);
        for (size_t i = 0; i < cursors_.size(); ++i) cursors_[i].move_to(at_top[i].position() + turn_bytes[i]);
      });
      for (size_t i = 0; i < cursors_.size(); ++i) cursors_[i].skip((turns_ - 1) * turn_bytes[i]);
    }
    write_steps(head_ + looped, tile_.steps() - head_ - looped);
    for (int p = 0; p < tile_.pixels; ++p) cursors_[p].move_to(0);
    weights().restart_at(tile_.block_bytes());
  }

  void write_steps(int64_t first, int64_t count) {
    for (int64_t step = first; step < first + count; ++step) {
      load_inputs(step);
      for (int c = 0; c < tile_.channels; ++c) {
        const Vector weight = fetch_weights(step, c);
        for (int p = 0; p < tile_.pixels; ++p) {
          a_.op("vmladav{}.s{} {}, {}, {}", step == 0 ? "" : "a", 8 * tile_.lane_size(), kSums[p * 4 + c], Vector{p},
                weight);
        }
      }
    }
  }

  /// The lanes past the depth are 0, so whatever follows a short vector of weights does no harm.
  void load_inputs(int64_t step) {
    const Load load{tile_.x_size, tile_.lane_size(), tile_.x_is_aligned};
    const bool is_short = (step + 1) * tile_.lanes() > tile_.depth;
    std::array<std::string, 2> addresses;
    for (int p = 0; p < tile_.pixels; ++p) {
      addresses[p] = load.address(cursors_[p], step * tile_.lanes() * tile_.x_size, is_short);
    }
    const auto write_loads = [&] {
      for (int p = 0; p < tile_.pixels; ++p) load.write(a_, Vector{p}, addresses[p], is_short);
    };
    is_short ? a_.predicated(write_loads) : write_loads();
  }

  Vector fetch_weights(int64_t step, int channel) {
    const Vector weight{2 + channel % 2};
    const Load load{tile_.w_size(), tile_.lane_size(), true};
    const int field = channel % tile_.fields();
    if (field == 0) {
      load.write(a_, tile_.fields() > 1 ? kPacked : weight,
                 load.address(weights(), tile_.vector_offset(step, channel)));
    }
    if (tile_.fields() == 1) return weight;
    const int lane_bits = 8 * tile_.lane_size();
    const int below = field * tile_.weight_bits;
    const bool is_top = field + 1 == tile_.fields();
    if (!is_top) a_.op("vshl.i{} {}, {}, #{}", lane_bits, weight, kPacked, lane_bits - below - tile_.weight_bits);
    a_.op("vshr.s{} {}, {}, #{}", lane_bits, weight, is_top ? kPacked : weight,
          is_top ? below : lane_bits - tile_.weight_bits);
    return weight;
  }

  /// For the block that ends at the weights' pointer.
  void write_outputs(int64_t offset) {
    const int vectors = tile_.pixels * tile_.channels / 4;
    for (int lane = 0; lane < 2; ++lane) {
      for (int v = 0; v < vectors; ++v) {
        a_.op("vmov {0}[{1}], {0}[{2}], {3}, {4}", kResults[v], lane + 2, lane, kSums[4 * v + lane],
              kSums[4 * v + lane + 2]);
      }
    }
    const auto with_constants = [&](int64_t start, const std::function<void(Vector)>& use) {
      for (int v = 0; v < vectors; ++v) {
        if (4 * v < tile_.channels) a_.op("vldrw.u32 {}, {}", kConstant, weights().at(start + 16 * v, 4));
        use(kResults[v]);
      }
    };
    with_constants(-8 * tile_.channels, [&](Vector sum) { a_.op("vadd.i32 {0}, {0}, {1}", sum, kConstant); });
    if (!keeps_offset_) requantizer_.load_offset(a_);
    with_constants(-4 * tile_.channels, [&](Vector sum) { requantizer_.scale(a_, sum, kConstant); });
    for (int v = 0; v < vectors; ++v) {
      requantizer_.narrow(a_, std::span(&kResults[v], 1), kConstant);
      store(kResults[v], offset + v * (tile_.pixels == 2 ? tile_.y_pixel_bytes : 4 * requantizer_.size()));
    }
  }

  void store(Vector values, int64_t offset) {
    const int size = requantizer_.size();
    if (tile_.outputs >= 4) return a_.op("{} {}, {}", requantizer_.store(1), values, output_.at(offset, size));
    output_.move_to(offset);
    for (int lane = 0; lane < tile_.outputs; ++lane) {
      a_.op("vmov.32 r0, {}[{}]", values, lane);
      a_.store(R0, kOutput, lane * size, size);
    }
  }

  Tile tile_;
  Requantizer requantizer_;
  int64_t head_;  ///< Steps.
  int64_t turns_;
  bool keeps_offset_;
  Assembler a_{2, true};
  std::vector<Cursor> cursors_;  ///< The inputs of each pixel, and the weights.
  Cursor output_{a_, kOutput};
};

}  // namespace

int64_t Tile::vector_offset(int64_t step, int64_t channel) const {
  const int64_t length = round_up(std::min<int64_t>(lanes(), depth - step * lanes()) * w_size(), 4);
  return step * (channels / fields()) * lanes() * w_size() + channel / fields() * length;
}

void Tile::pack(std::vector<int32_t>& words, const ConvLayer& layer, int64_t first,
                const std::function<std::optional<int64_t>(int64_t)>& index) const {
  for (int64_t block = 0; block < blocks(); ++block) {
    words.resize(words.size() + block_bytes() / 4);
    int32_t* const end = words.data() + words.size();
    for (int64_t c = 0; c < std::min<int64_t>(channels, outputs); ++c) {
      const int64_t channel = first + first_channel(block) + c;
      end[c - 2 * channels] = static_cast<int32_t>(layer.bias[channel]);
      end[c - channels] = layer.op.multiplier[channel];
      for (int64_t element = 0; element < depth; ++element) {
        const std::optional<int64_t> place = index(element);
        if (!place) continue;
        const int64_t byte = vector_offset(element / lanes(), c) + element % lanes() * w_size();
        const uint32_t field = static_cast<uint32_t>(layer.weight(channel, *place)) & ((1U << weight_bits) - 1);
        end[byte / 4 - block_bytes() / 4] |= static_cast<int32_t>(field << (byte % 4 * 8 + c % fields() * weight_bits));
      }
    }
  }
}

Routine Tile::write(const Requantizer& requantizer) const { return TileWriter(*this, requantizer).write(); }

Tile Tile::single() const {
  Tile one = *this;
  one.pixels = 1;
  one.unroll = std::min<int64_t>(unroll, 4);
  return one;
}

}  // namespace itc::c::m55
