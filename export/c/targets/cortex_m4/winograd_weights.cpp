#include "export/c/targets/cortex_m4/winograd_weights.hpp"

namespace itc::c::m4 {
namespace {

using enum Reg;

/// r2 to r10 hold the nine taps, for two input channels.
Reg tap_register(int64_t row, int64_t column) { return static_cast<Reg>(2 + 3 * row + column); }

}  // namespace

int32_t WinogradWeights::weight(int64_t channel, int64_t tap, int64_t element) const {
  const std::optional<int64_t> input = strip_.weight_index(element);
  return input ? strip_.layer.weight(channel, tap / 3, tap % 3, *input) : 0;
}

std::vector<int32_t> WinogradWeights::pack(int32_t offset) const {
  constexpr int kG[4][3] = {{1, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 1}};
  const ConvLayer& layer = strip_.layer;
  std::vector<int32_t> words = {offset};
  for (int64_t first = 0; first < layer.op.out_channels; first += kBlock) {
    for (int64_t step = 0; is_plain() && step < steps(); ++step) {
      pack_steps(words, stored_, kBlock, kTaps,
                 [&](int64_t c, int64_t element) { return weight(first + c, element / 2, 2 * step + element % 2); });
    }
    for (int position = 0; !is_plain() && position < kPositions; ++position) {
      pack_steps(words, stored_, kBlock, steps(), [&](int64_t c, int64_t element) {
        int32_t sum = 0;
        for (int tap = 0; tap < kTaps; ++tap)
          sum += kG[position / 4][tap / 3] * kG[position % 4][tap % 3] * weight(first + c, tap, element);
        return sum;
      });
    }
    for (int64_t c = first; c < first + kBlock; ++c) {
      words.insert(words.end(), {static_cast<int32_t>(layer.bias[c] * (1 << scale_bits())), layer.op.multiplier[c]});
    }
  }
  return words;
}

void WinogradWeights::write_loads(Assembler& a, int channel) const {
  const auto field = [&](int tap) { return stored_.leading_fields(kBlock, kTaps) + tap * kBlock + channel; };
  for (int tap = 0; tap < kTaps; ++tap) a.load(tap_register(0, tap), R0, field(tap) / stored_.fields_per_word() * 4);
  const bool is_packed = stored_.kind == WeightFormat::Kind::Packed;
  if (is_packed) a.op("mov r12, #{:#x}", stored_.field_mask());
  for (int tap = 0; tap < kTaps; ++tap) {
    const Reg word = tap_register(0, tap);
    const int64_t position = field(tap) % stored_.fields_per_word();
    if (is_packed) a.op("and {0}, r12, {0}, lsl #{1}", word, position * stored_.bits);
    a.op("sxtb16 {0}, {0}{1}", word, is_packed || position == 1 ? ", ror #8" : "");
  }
}

void WinogradWeights::write_transform(Assembler& a) const {
  const int64_t position_bytes = transformed_bytes() / kPositions;
  // Applies G along one row of taps. r1 stands at the first of its four positions.
  const auto write_row = [&](int row, int64_t next_bytes) {
    a.op("sadd16 r11, {}, {}", tap_register(row, 0), tap_register(row, 2));
    a.op("ssub16 r12, r11, {}", tap_register(row, 1));
    a.op("sadd16 r11, r11, {}", tap_register(row, 1));
    int64_t column = 0;
    for (const Reg value : {tap_register(row, 0), R11, R12, tap_register(row, 2)})
      a.store(value, R1, position_bytes * column++);
    a.add(R1, R1, next_bytes);
  };
  const auto write_step = [&] {
    const int64_t row_bytes = 4 * position_bytes;
    for (int channel = 0; channel < kBlock; ++channel) {
      write_loads(a, channel);
      write_row(0, 3 * row_bytes);
      write_row(2, -row_bytes);
      for (int column = 0; column < 3; ++column) {
        a.op("sadd16 {0}, {0}, {1}", tap_register(0, column), tap_register(2, column));
        a.op("ssub16 {}, {}, {}", tap_register(2, column), tap_register(0, column), tap_register(1, column));
        a.op("sadd16 {0}, {0}, {1}", tap_register(1, column), tap_register(0, column));
      }
      write_row(2, -row_bytes);
      write_row(1, 4 - row_bytes);
    }
    a.add(R0, R0, stored_bytes() / steps());
  };
  a.set(Lr, steps());
  a.loop(static_cast<double>(steps()), write_step, [&] { a.op("subs lr, lr, #1"); });
}

}  // namespace itc::c::m4
