#include <fmt/ranges.h>

#include <bit>

#include "export/c/targets/scalar/core.hpp"

namespace itc::c::scalar {
namespace {

/// Only r0 to r7 can load and multiply, but the others can take part in an addition. r0 points to the inputs, r1 to r4
/// carry operands, r5 to r10 or r12 hold sums, and lr holds the end of the loop.
constexpr int kFirstSum = 5;
constexpr int kFirstHigh = 8;
enum Slot : uint8_t { kInputs = 0, kSums = 4, kEnd = 8, kFrameBytes = 12 };

/// A multiplication overwrites one operand. So staged inputs are streamed by LDM past weights that stay, and for a
/// single pixel the weights are streamed past its input.
class DotWriter {
 public:
  DotWriter(const Tile& tile, double blocks) : tile_(tile) {
    code_.emit(".syntax unified", 0, 0);
    code_.emit("push {r4-r7, lr}", 2, 9);
    for (int i = 0; i < 4; ++i) op("mov r{}, r{}", 4 + i, kFirstHigh + i);
    code_.emit("push {r4-r7}", 2, 5);
    code_.emit("push {r0, r2, r3}", 2, 4);
    if (is_staged()) op("mov r11, r1");
    code_.repeat(blocks, [&] {
      const int top = code_.label();
      const int64_t start = code_.bytes();
      write_block();
      access("ldr r3, [sp, #{}]", +kEnd);
      op("cmp r2, r3");
      branch_unless_equal(top, start);
    });
    op("add sp, #{}", +kFrameBytes);
    code_.emit("pop {r4-r7}", 2, 5);
    for (int i = 0; i < 4; ++i) op("mov r{}, r{}", kFirstHigh + i, 4 + i);
    code_.emit("pop {r4-r7, pc}", 2, 7);
  }

  [[nodiscard]] const Listing& code() const { return code_; }

 private:
  template <class... Args>
  void op(fmt::format_string<Args...> text, Args&&... args) {
    code_.emit(fmt::format(text, std::forward<Args>(args)...), 2, 1);
  }

  template <class... Args>
  void access(fmt::format_string<Args...> text, Args&&... args) {
    code_.emit(fmt::format(text, std::forward<Args>(args)...), 2, 2);
  }

  /// Then r11 points to the weights and r12 keeps a word of them. Otherwise r1 points to them.
  [[nodiscard]] bool is_staged() const { return tile_.direct_size == 0; }

  void set(int reg, int64_t value) {
    const int rest = std::max<int>(std::bit_width(static_cast<uint64_t>(value)) - 8, 0);
    op("movs r{}, #{}", reg, value >> rest);
    for (int left = rest; left > 0; left -= 8) {
      const int bits = std::min(left, 8);
      op("lsls r{0}, r{0}, #{1}", reg, bits);
      if (const int64_t part = (value >> (left - bits)) & ((1 << bits) - 1); part != 0) op("adds r{}, #{}", reg, part);
    }
  }

  void branch_unless_equal(int label, int64_t label_bytes) {
    if (code_.bytes() - label_bytes <= 248) return code_.emit(fmt::format("bne {}b", label), 2, 2);
    op("beq 0f");
    // Only the loop over blocks can be out of a plain branch's reach, and lr is free at its end.
    code_.emit(fmt::format("{} {}b", code_.bytes() - label_bytes <= 2040 ? "b" : "bl", label), 4, 2);
    code_.emit("0:", 0, 0);
  }

  void write_block() {
    const int sums = tile_.pixels * tile_.channels;
    op("movs r2, #0");
    for (int i = 0; i < sums; ++i) op("mov r{}, r2", sum_register(i));
    const int64_t looped = tile_.turns() * tile_.turn();
    if (looped > 0) {
      set(2, looped * tile_.step_bytes());
      op("adds r2, r0");
      op("mov lr, r2");
      code_.repeat(static_cast<double>(tile_.turns()), [&] {
        const int top = code_.label();
        const int64_t start = code_.bytes();
        write_steps(tile_.turn());
        op("cmp r0, lr");
        branch_unless_equal(top, start);
      });
    }
    if (tile_.depth > looped) write_steps(tile_.depth - looped);
    access("ldr r0, [sp, #{}]", +kInputs);
    access("ldr r2, [sp, #{}]", +kSums);
    for (int i = 0; i < sums; i += tile_.lanes) write_store(i);
    access("str r2, [sp, #{}]", +kSums);
  }

  /// With two lanes, the upper one's sum must be in a low register.
  [[nodiscard]] int sum_register(int index) const {
    if (tile_.lanes == 1) return kFirstSum + index;
    return (index % 2 == 0 ? kFirstHigh : kFirstSum) + index / 2;
  }

  void write_store(int index) {
    const int reg = sum_register(index);
    if (reg >= kFirstHigh) op("mov r3, r{}", reg);
    if (tile_.lanes == 1) return access("stm r2!, {{r{}}}", reg >= kFirstHigh ? 3 : reg);
    op("lsls r4, r{}, #16", sum_register(index + 1));
    op("subs r3, r4");
    code_.emit(fmt::format("stm r2!, {{r3, r{}}}", sum_register(index + 1)), 2, 3);
  }

  void extract(int to, int word, int64_t field) {
    const int bits = tile_.weight_bits;
    const int64_t above = 32 - bits * (field % tile_.fields_per_word() + 1);
    if (bits >= 8 && above == 32 - bits) return op("sxt{} r{}, r{}", bits == 8 ? 'b' : 'h', to, word);
    if (above > 0) op("lsls r{}, r{}, #{}", to, word, above);
    op("asrs r{}, r{}, #{}", to, above > 0 ? to : word, 32 - bits);
  }

  void write_steps(int64_t count) {
    if (!is_staged()) {
      for (int64_t k = 0; k < count; ++k) write_single_step(k);
      return op("adds r0, #{}", count * tile_.direct_size);
    }
    for (int64_t k = 0; k < count; k += tile_.lanes) {
      fetch_weights(k, tile_.lanes, count);
      if (tile_.lanes == 2) {
        write_paired_step();
      } else {
        write_plain_step();
      }
    }
    op("movs r3, #{}", 4 * divide_up(count, tile_.fields_per_word()));
    op("add r11, r3");
  }

  /// Into r1 and r2.
  void fetch_weights(int64_t first, int count, int64_t fields) {
    const int per_word = tile_.fields_per_word();
    for (int64_t field = first; field < first + count; ++field) {
      if (field % per_word == 0) {
        op("mov r3, r11");
        access("ldr r3, [r3, #{}]", 4 * (field / per_word));
        if (first + count < std::min(field + per_word, fields)) op("mov r12, r3");
      } else if (field == first) {
        op("mov r3, r12");
      }
      extract(static_cast<int>(1 + field - first), 3, field);
    }
  }

  void load_inputs(int first, int count) {
    const std::string last = count > 1 ? fmt::format("-r{}", first + count - 1) : "";
    code_.emit(fmt::format("ldm r0!, {{r{}{}}}", first, last), 2, 1 + count);
  }

  void write_plain_step() {
    for (int first = 0; first < tile_.pixels; first += 3) {
      const int count = std::min(3, tile_.pixels - first);
      load_inputs(2, count);
      for (int i = 0; i < count; ++i) {
        op("muls r{0}, r1, r{0}", 2 + i);
        op("add r{}, r{}", sum_register(first + i), 2 + i);
      }
    }
  }

  /// A span's words for one pair of pixels lie side by side. The shift leaves the sign of the lower lane in the carry,
  /// which is what that lane borrowed from the upper.
  void write_paired_step() {
    for (int i = 0; i < tile_.pixels; i += 2) {
      load_inputs(3, 2);
      op("muls r3, r1, r3");
      op("muls r4, r2, r4");
      op("adds r3, r4");
      op("add r{}, r3", sum_register(i));
      op("asrs r3, r3, #16");
      op("adcs r{}, r3", sum_register(i + 1));
    }
  }

  void write_single_step(int64_t k) {
    const char size = tile_.direct_size == 1 ? 'b' : 'h';
    access("ldr{} r2, [r0, #{}]", size, k * tile_.direct_size);
    op("sxt{} r2, r2", size);
    for (int c = 0; c < tile_.channels; ++c) {
      const int64_t field = k * tile_.channels + c;
      if (field % tile_.fields_per_word() == 0) access("ldm r1!, {{r3}}");
      // A nested word serves as it is for its first channel, which therefore comes last.
      const int channel = tile_.nested ? c ^ 3 : c;
      const int factor = tile_.nested && channel % 4 == 0 ? 3 : 4;
      if (!tile_.nested) extract(4, 3, field);
      if (tile_.nested && factor == 4) op("lsrs r4, r3, #{}", 8 * (channel % 4));
      op("muls r{0}, r2, r{0}", factor);
      op("add r{}, r{}", sum_register(channel), factor);
    }
  }

  Tile tile_;
  Listing code_;
};

}  // namespace

const Core& cortex_m0() {
  static const Core core{.cycles = 2.2,
                         .code_size = 1.1,
                         .paired_tiles = {{6, 1, 2, 2}, {4, 1, 2, 2}, {2, 1, 2, 2}},
                         .spans = {2},
                         .plain_tiles = {{6, 1}, {4, 1}, {3, 1}},
                         .linear_channels = 8,
                         .nested_channels = 8,
                         .nested_spans = {1},
                         .write_dot = [](const Tile& tile, double blocks) { return DotWriter(tile, blocks).code(); }};
  return core;
}

}  // namespace itc::c::scalar
