#include <array>

#include "export/c/targets/scalar/core.hpp"
#include "ir/error.hpp"

namespace itc::c::scalar {
namespace {

using Reg = std::string_view;

/// a0 to a2 point to inputs, weights and sums. Those that need no saving come first.
constexpr std::array<Reg, 25> kRegisters = {"a3", "a4", "a5", "a6", "a7", "t0",  "t1", "t2", "t3",
                                            "t4", "t5", "t6", "ra", "s0", "s1",  "s2", "s3", "s4",
                                            "s5", "s6", "s7", "s8", "s9", "s10", "s11"};
constexpr size_t kFirstSaved = 12;
constexpr int kFrameBytes = 64;
constexpr int kEndSlot = 60;

class DotWriter {
 public:
  DotWriter(const Tile& tile, double blocks) : tile_(tile) {
    for (int i = 0; i < tile.words(); ++i) inputs_.push_back(take());
    for (int i = 0; i < (tile.nested ? tile.channels / 2 : tile.words() * tile.channels); ++i) {
      units_.push_back(has_lanes() ? Sums{take(), take(), take()} : Sums{take()});
    }
    if (tile.lanes == 2) half_ = take();
    if (tile.nested) mask_ = take();
    if (tile.nested) input_total_ = take();
    if (is_packed() || taken_ < kRegisters.size()) spare_ = take();

    op("addi sp, sp, -{}", kFrameBytes);
    for (size_t i = kFirstSaved; i < taken_; ++i) short_op("sw {}, {}(sp)", kRegisters[i], 4 * (i - kFirstSaved));
    short_op("sw a3, {}(sp)", kEndSlot);
    if (tile.lanes == 2) op("lui {}, 8", half_);
    if (tile.nested) code_.emit(fmt::format("li {}, 0x00FF00FF", mask_), 8, 2);
    code_.repeat(blocks, [&] {
      const int top = code_.label();
      write_block();
      short_op("lw {}, {}(sp)", product_, kEndSlot);
      branch_unless_equal("a2", product_, top);
    });
    for (size_t i = kFirstSaved; i < taken_; ++i) short_op("lw {}, {}(sp)", kRegisters[i], 4 * (i - kFirstSaved));
    op("addi sp, sp, {}", kFrameBytes);
    op("ret");
  }

  [[nodiscard]] const Listing& code() const { return code_; }

 private:
  /// For a word of inputs and a channel. With two lanes, `total` overflows freely, and `upper` sums the upper lanes.
  struct Sums {
    Reg total;
    Reg upper;
    Reg span;
  };

  template <class... Args>
  void op(fmt::format_string<Args...> text, Args&&... args) {
    code_.emit(fmt::format(text, std::forward<Args>(args)...), 4, 1);
  }

  /// An instruction that has a compressed form.
  template <class... Args>
  void short_op(fmt::format_string<Args...> text, Args&&... args) {
    code_.emit(fmt::format(text, std::forward<Args>(args)...), 2, 1);
  }

  Reg take() {
    ensure(taken_ < kRegisters.size(), "a kernel ran out of registers");
    return kRegisters[taken_++];
  }

  [[nodiscard]] bool has_lanes() const { return tile_.lanes == 2 || tile_.nested; }
  [[nodiscard]] bool is_packed() const { return tile_.weight_bits < 8; }

  void add(Reg to, Reg from, int64_t value) {
    if (value < -2048 || value > 2047) {
      code_.emit(fmt::format("li {}, {}", product_, value), 8, 2);
      op("add {}, {}, {}", to, from, product_);
    } else if (value != 0 || to != from) {
      op("addi {}, {}, {}", to, from, value);
    }
  }

  /// The assembler lengthens a branch that does not reach.
  void branch_unless_equal(Reg a, Reg b, int label) { code_.emit(fmt::format("bne {}, {}, {}b", a, b, label), 8, 1); }

  void write_block() {
    const int64_t looped = tile_.turns() * tile_.turn();
    if (looped > 0 || tile_.nested) {
      for (const Sums& unit : units_) {
        short_op("li {}, 0", unit.total);
        if (has_lanes()) short_op("li {}, 0", unit.upper);
      }
    }
    if (looped > 0) {
      add(loop_end_, "a0", looped * tile_.step_bytes());
      code_.repeat(static_cast<double>(tile_.turns()), [&] {
        const int top = code_.label();
        write_steps(tile_.turn(), false);
        add("a0", "a0", tile_.turn() * tile_.step_bytes());
        branch_unless_equal("a0", loop_end_, top);
      });
    }
    write_steps(tile_.depth - looped, looped == 0);
    add("a0", "a0", -looped * tile_.step_bytes());
    write_stores();
  }

  /// Where a register is to spare, each weight is loaded one turn ahead of its use.
  Reg fetch_weight(int64_t field, int64_t fields) {
    const int bits = tile_.weight_bits;
    if (is_packed()) {
      const int64_t place = field % tile_.fields_per_word();
      if (place == 0) op("lw {}, {}(a1)", spare_, 4 * (field / tile_.fields_per_word()));
      const int64_t above = 32 - bits * (place + 1);
      if (above > 0) op("slli {}, {}, {}", weight_, spare_, above);
      op("srai {}, {}, {}", weight_, above > 0 ? weight_ : spare_, 32 - bits);
      return weight_;
    }
    const auto holder = [&](int64_t i) { return spare_.empty() || i % 2 == 0 ? weight_ : spare_; };
    const int64_t size = tile_.nested ? 4 : bits / 8;
    const auto load = [&](int64_t i) { op("l{} {}, {}(a1)", "bhw"[size / 2], holder(i), i * size); };
    if (spare_.empty() || field == 0) load(field);
    if (!spare_.empty() && field + 1 < fields) load(field + 1);
    return holder(field);
  }

  void write_steps(int64_t count, bool starts_sums) {
    tile_.nested ? write_nested_steps(count) : write_pixel_steps(count, starts_sums);
    add("a1", "a1", 4 * divide_up(count * tile_.channels, tile_.fields_per_word()));
  }

  void write_pixel_steps(int64_t count, bool starts_sums) {
    const std::string_view load = tile_.direct_size == 0 ? "lw" : tile_.direct_size == 1 ? "lb" : "lh";
    for (int64_t k = 0; k < count; ++k) {
      for (int i = 0; i < tile_.words(); ++i) op("{} {}, {}(a0)", load, inputs_[i], k * tile_.step_bytes() + 4 * i);
      for (int c = 0; c < tile_.channels; ++c) {
        const Reg weight = fetch_weight(k * tile_.channels + c, count * tile_.channels);
        for (int i = 0; i < tile_.words(); ++i) {
          const Sums& unit = units_[c * tile_.words() + i];
          const bool is_first = starts_sums && k < tile_.span;
          const Reg sum = tile_.lanes == 2 && !is_first ? unit.span : unit.total;
          const bool opens = k % tile_.span == 0 && (tile_.lanes == 2 || is_first);
          op("mul {}, {}, {}", opens ? sum : product_, inputs_[i], weight);
          if (!opens || tile_.lanes == 2) short_op("add {0}, {0}, {1}", sum, opens ? half_ : product_);
          if (tile_.lanes == 2 && ((k + 1) % tile_.span == 0 || k + 1 == count)) close_span(unit, is_first);
        }
      }
    }
  }

  /// Of two units, the first sums a word's products whole, and the second those of its odd bytes.
  void write_nested_steps(int64_t count) {
    const int64_t words = tile_.channels / 4;
    for (int64_t k = 0; k < count; ++k) {
      const bool opens = k % tile_.span == 0;
      const Reg input = opens ? input_total_ : inputs_[0];
      op("lb {}, {}(a0)", input, k);
      for (int64_t i = 0; i < words; ++i) {
        const Reg word = fetch_weight(k * words + i, count * words);
        const auto multiply = [&](Reg sum) {
          op("mul {}, {}, {}", opens ? sum : product_, input, word);
          if (!opens) short_op("add {0}, {0}, {1}", sum, product_);
        };
        multiply(units_[2 * i].span);
        op("srli {0}, {0}, 8", word);
        op("and {0}, {0}, {1}", word, mask_);
        multiply(units_[2 * i + 1].span);
      }
      if (!opens) short_op("add {0}, {0}, {1}", input_total_, input);
      if ((k + 1) % tile_.span == 0 || k + 1 == count) close_nested_spans();
    }
  }

  /// Each lane loses 128 times the inputs, by which its weights were raised, and each span gains 32768.
  void close_nested_spans() {
    op("slli {}, {}, 16", product_, input_total_);
    short_op("add {0}, {0}, {1}", input_total_, product_);
    op("addi {0}, {0}, -256", input_total_);
    short_op("slli {0}, {0}, 7", input_total_);
    for (size_t i = 0; i < units_.size(); i += 2) {
      op("slli {}, {}, 8", product_, units_[i + 1].span);
      op("sub {0}, {0}, {1}", units_[i].span, product_);
    }
    for (const Sums& unit : units_) {
      op("sub {0}, {0}, {1}", unit.span, input_total_);
      close_span(unit, false);
    }
  }

  /// A span starts at 32768, so its lower lane borrows nothing from the upper.
  void close_span(const Sums& unit, bool is_first) {
    if (is_first) return op("srai {}, {}, 16", unit.upper, unit.total);
    short_op("add {0}, {0}, {1}", unit.total, unit.span);
    op("srai {0}, {0}, 16", unit.span);
    short_op("add {0}, {0}, {1}", unit.upper, unit.span);
  }

  void write_stores() {
    const int64_t halves = 32768 * divide_up(tile_.depth, tile_.span);
    if (has_lanes()) code_.emit(fmt::format("li {}, {}", weight_, halves), 8, 1);
    for (size_t i = 0; i < units_.size(); ++i) {
      const Sums& unit = units_[i];
      const size_t lower = tile_.nested ? 2 * i - i % 2 : tile_.lanes * i;
      if (has_lanes()) {
        op("sw {}, {}(a2)", unit.upper, 4 * (lower + (tile_.nested ? 2 : 1)));
        op("slli {0}, {0}, 16", unit.upper);
        short_op("add {0}, {0}, {1}", unit.upper, weight_);
        op("sub {0}, {0}, {1}", unit.total, unit.upper);
      }
      op("sw {}, {}(a2)", unit.total, 4 * lower);
    }
    add("a2", "a2", 4 * tile_.pixels * tile_.channels);
  }

  Tile tile_;
  Listing code_;
  size_t taken_ = 0;
  Reg loop_end_ = take();
  Reg product_ = take();
  Reg weight_ = take();
  Reg half_;
  Reg mask_;
  Reg input_total_;
  Reg spare_;
  std::vector<Reg> inputs_;
  std::vector<Sums> units_;
};

}  // namespace

const Core& rv32() {
  static const Core core{.has_high_product = true,
                         .paired_tiles = {{4, 3, 2}, {2, 6, 2}},
                         .spans = {2, 3, 4, 5, 6, 8, 16},
                         .plain_tiles = {{4, 4}, {2, 8}},
                         .linear_channels = 16,
                         .nested_channels = 12,
                         .nested_spans = {3, 4, 6, 8, 12},
                         .write_dot = [](const Tile& tile, double blocks) { return DotWriter(tile, blocks).code(); }};
  return core;
}

}  // namespace itc::c::scalar
