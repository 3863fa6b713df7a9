#include "export/c/targets/cortex_m4/tile.hpp"

#include <algorithm>
#include <numeric>

namespace itc::c::m4 {
namespace {

using Kind = WeightFormat::Kind;

/// What the first step adds to.
enum class Start : uint8_t { Sums, Biases, Zero };

int reserved_registers(const WeightFormat& format) {
  return format.kind == Kind::Packed ? 2 : format.kind == Kind::Bytes ? 1 : 0;
}

/// Writes consecutive steps without a branch.
class StepWriter {
 public:
  StepWriter(Assembler& a, const Tile& tile, Start start)
      : a_(a),
        tile_(tile),
        format_(tile.format),
        spare_(tile.spare_registers()),
        start_(start),
        loads_(a, {spare_.begin(), spare_.end() - reserved_registers(format_)}) {}

  /// The first step's inputs are at `inputs` + `input_offset`, and its weights `field` fields into the word at
  /// `weight_offset`. Returns the offset after the last word.
  int64_t write(int64_t steps, Reg inputs, int64_t input_offset, int64_t weight_offset, int64_t field) {
    const int64_t per_word = format_.fields_per_word();
    std::vector<Use> uses;
    for (int64_t step = 0; step < steps; ++step) {
      // In falling order, so that pixel 0 may overwrite the base.
      const LoadQueue::Id x = loads_.queue(inputs, input_offset + 4 * step + (tile_.pixels - 1) * tile_.pixel_bytes);
      for (int p = tile_.pixels - 2; p >= 0; --p) loads_.queue(inputs, input_offset + 4 * step + p * tile_.pixel_bytes);
      for (int c = 0; c < format_.step_fields(tile_.channels); ++c, ++field) {
        const bool starts_word = uses.empty() || field % per_word == 0;
        const LoadQueue::Id word = starts_word ? loads_.queue(Tile::kWeights, weight_offset) : uses.back().word;
        if (starts_word) weight_offset += 4;
        uses.push_back({x, word, c, field % per_word});
      }
    }
    for (const Use& use : uses) write_use(use);
    return weight_offset;
  }

 private:
  struct Use {
    LoadQueue::Id x = 0;  ///< The first of the step's inputs.
    LoadQueue::Id word = 0;
    int channel = 0;
    int64_t position = 0;
  };

  void write_use(const Use& use) {
    // A word is used as it is before it is extended in place, so the upper channel goes first.
    const bool is_pair = format_.kind == Kind::Shared || format_.kind == Kind::Bytes;
    const int channel = is_pair ? use.channel ^ 1 : use.channel;
    if (channel < tile_.channels) {
      const Reg weights = extract(loads_.get(use.word), use.position);
      for (int p = tile_.pixels - 1; p >= 0; --p) {
        const Reg x = loads_.get(use.x + tile_.pixels - 1 - p);
        if (format_.wide) {
          a_.op("smlald {}, {}, {}, {}", tile_.sum(p, channel), tile_.sum(p, channel, 1), x, weights);
        } else if (start_ == Start::Zero) {
          a_.op("smuad {}, {}, {}", tile_.sum(p, channel), x, weights);
        } else {
          a_.op("smlad {}, {}, {}, {}", tile_.sum(p, channel), x, weights,
                tile_.sum(start_ == Start::Biases ? 0 : p, channel));
        }
      }
    }
    if (use.position + 1 == format_.fields_per_word()) loads_.release(use.word);
    if (use.channel + 1 == format_.step_fields(tile_.channels)) {
      for (int p = 0; p < tile_.pixels; ++p) loads_.release(use.x + p);
      start_ = Start::Sums;
    }
  }

  Reg extract(Reg word, int64_t position) {
    const Reg field = spare_.back();
    if (format_.kind == Kind::Packed) {
      a_.op("and {}, {}, {}, lsl #{}", field, spare_[spare_.size() - 2], word, position * format_.bits);
      if (format_.lowered) a_.op("sxtb16 {0}, {0}, ror #8", field);
      return field;
    }
    if (format_.kind == Kind::Bytes && position == 0) {
      a_.op("sxtb16 {}, {}, ror #8", field, word);
      return field;
    }
    if (position == 1) a_.op("sxtb16 {0}, {0}", word);
    return word;
  }

  Assembler& a_;
  const Tile& tile_;
  const WeightFormat& format_;
  std::vector<Reg> spare_;
  Start start_;
  LoadQueue loads_;
};

/// The steps in the loop, or 0 for no loop. At least one step comes before the loop, and as few as can be.
int64_t loop_steps(const Tile& tile) {
  const int64_t per_word = tile.format.fields_per_word();
  const int64_t period = per_word / std::gcd(per_word, tile.format.step_fields(tile.channels));
  const int64_t longest = std::max(tile.unroll / period, int64_t{1}) * period;
  if (tile.steps <= longest + longest / 2 + 1) return 0;
  int64_t best = period;
  const auto waste = [&](int64_t length) { return (tile.steps - 1) % length + 3 * (longest - length) / 2; };
  for (int64_t length = period; length <= longest; length += period) {
    if (waste(length) < waste(best)) best = length;
  }
  return best;
}

}  // namespace

bool Tile::is_possible() const {
  const int64_t longest_run = std::min(steps, 2 * std::max<int64_t>(unroll, 8) + 1);
  return std::ssize(spare_registers()) >= std::max(pixels + 1 + reserved_registers(format), 4) &&
         (pixels - 1) * pixel_bytes + 4 * (total_factor != 0 ? steps : longest_run) <= kLargestOffset &&
         4 * (format.words(channels, longest_run) + 3 * channels + 8) <= kLargestOffset;
}

void Tile::load_biases(Assembler& a) const {
  // A first step of 32 bits can add to another pixel's register.
  for (int p = 0; p < (format.wide ? pixels : 1); ++p) {
    for (int i = 0; i < channels * format.sum_words(); ++i)
      a.load(sum(p, i / format.sum_words(), i % format.sum_words()), kWeights, 4 * i);
  }
  if (total_factor == 0) return;
  const std::vector<Reg> spare = spare_registers();
  for (int p = 0; p < pixels; ++p) a.load(spare[p], kInputs, p * pixel_bytes + 4 * steps);
  a.set(spare.back(), total_factor);
  for (int p = 0; p < pixels; ++p) {
    for (int c = 0; c < channels; ++c) a.op("smlal {}, {}, {}, {}", sum(p, c), sum(p, c, 1), spare[p], spare.back());
  }
}

int64_t Tile::write_sums(Assembler& a, bool has_biases, int64_t frame_offset) const {
  const std::vector<Reg> spare = spare_registers();
  const int64_t length = loop_steps(*this);
  const int64_t first_steps = length == 0 ? steps : (steps - 1) % length + 1;
  if (length > 0) {
    a.add(spare[0], kInputs, 4 * (steps - first_steps));
    a.store(spare[0], Reg::Sp, frame_offset);
  }
  if (format.kind == Kind::Packed) a.op("mov {}, #{:#x}", spare[spare.size() - 2], format.field_mask());
  if (has_biases) load_biases(a);
  const int64_t bias_bytes = has_biases ? 4 * channels * format.sum_words() : 0;
  const int64_t offset = StepWriter(a, *this, has_biases ? Start::Biases : Start::Zero)
                             .write(first_steps, kInputs, 0, bias_bytes, format.leading_fields(channels, steps));
  if (length == 0) return offset;

  const int64_t times = (steps - first_steps) / length;
  const auto body = [&] {
    const int64_t end = StepWriter(a, *this, Start::Sums).write(length, kInputs, 4 * first_steps, offset, 0);
    a.load(spare[0], Reg::Sp, frame_offset);
    a.add(kInputs, kInputs, 4 * length);
    a.add(kWeights, kWeights, end - offset);
  };
  a.loop(static_cast<double>(times), body, [&] { a.op("cmp {}, {}", kInputs, spare[0]); });
  a.add(kInputs, kInputs, -4 * length * times);
  return offset;
}

int64_t Tile::write_extra_steps(Assembler& a, int64_t offset, double count) const {
  const Reg position = spare_registers()[pixels - 1];
  const auto body = [&] {
    a.op("add {0}, {0}, {1}", position, kInputs);
    const int64_t end = StepWriter(a, *this, Start::Sums).write(1, position, 1, offset + 4, 0);
    a.add(kWeights, kWeights, end - offset);
  };
  a.while_not_zero(count, position, [&] { a.load(position, kWeights, offset); }, body);
  return offset + 4;
}

void Tile::write_separation(Assembler& a) const {
  for (int c = 1; format.kind == Kind::Shared && c < channels; c += 2) {
    for (int p = 0; p < pixels; ++p) a.op("sub {0}, {0}, {1}", sum(p, c), sum(p, c - 1));
  }
}

}  // namespace itc::c::m4
