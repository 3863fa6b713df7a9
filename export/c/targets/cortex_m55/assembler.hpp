#pragma once

#include <string>
#include <vector>

#include "export/c/targets/cortex_m4/assembler.hpp"

namespace itc::c::m55 {

using m4::Reg;

/// A vector register, from q0 to q7.
struct Vector {
  int index = 0;
};

[[nodiscard]] inline std::string format_as(Vector vector) { return fmt::format("q{}", vector.index); }

/// Thumb-2 with Helium. A vector instruction keeps the load, multiply or integer unit busy for two cycles, but the next
/// can start after one if it takes another unit. So straight code is reordered as far as its registers allow.
///
/// Accesses to memory other than the frame may pass each other.
class Assembler : public m4::Assembler {
 public:
  /// The frame's first words keep the vector registers that a callee must save.
  static constexpr int kFirstSlot = 64;

  Assembler(int64_t frame_words, bool uses_all_vectors);

  /// Lets predicated instructions work on the first bytes of a vector.
  void predicate_on(int64_t bytes, Reg spare);
  /// What `body` writes, up to four instructions with the suffix `t`, is predicated and stays together.
  void predicated(const std::function<void()>& body);

  /// Repeats the body as often as lr says, which is `times`.
  void loop_on_lr(double times, const std::function<void()>& body);
  /// Repeats the body, with a counter in a register.
  void repeat_with(Reg counter, int64_t times, const std::function<void()>& body);

  /// The cycles of all that was written. Nothing moves across this point.
  double cycles_so_far();
  /// Ends the function.
  const Listing& finish();

 private:
  enum class Pipe : uint8_t { Multiply, Memory, Integer, Scalar };

  /// Instructions that move as one.
  struct Bundle {
    std::vector<std::string> lines;
    int64_t bytes = 0;
    Pipe pipe = Pipe::Scalar;
    int cycles = 0;
    uint32_t reads = 0;  ///< A bit for each register.
    uint32_t writes = 0;
  };

  [[nodiscard]] static Bundle parse(std::string_view instruction, int64_t bytes);
  void accept(std::string_view instruction, int64_t bytes, double cycles) override;
  void flush() override;

  bool uses_all_vectors_;
  std::vector<Bundle> pending_;
};

/// A pointer register, which is moved only when an address is out of an instruction's reach.
class Cursor {
 public:
  Cursor(Assembler& assembler, Reg reg) : assembler_(&assembler), reg_(reg) {}

  /// The operand for an offset from the origin. A vector access reaches 127 elements of `size` bytes either way.
  [[nodiscard]] std::string at(int64_t offset, int size);
  void move_to(int64_t offset);
  /// Moves to the offset, which becomes the origin.
  void restart_at(int64_t offset);
  /// Takes note that a loop has moved the register further.
  void skip(int64_t bytes) { position_ += bytes; }

  [[nodiscard]] int64_t position() const { return position_; }

 private:
  Assembler* assembler_;
  Reg reg_;
  int64_t position_ = 0;
};

/// How elements in memory become the lanes of a vector. A load that widens them needs a pointer in r0 to r7.
struct Load {
  int size = 1;
  int lane_size = 1;
  bool is_aligned = false;  ///< To 4 bytes, which lets a load reach further.

  /// Writes the instruction's operand, which may move the cursor.
  [[nodiscard]] std::string address(Cursor& from, int64_t offset, bool is_predicated = false) const {
    return from.at(offset, by_words(is_predicated) ? 4 : 1);
  }

  /// Lanes that are predicated off become 0, and their memory is not touched.
  void write(Assembler& a, Vector to, const std::string& address, bool is_predicated = false) const {
    a.op("vldr{}{}.{} {}, {}", by_words(is_predicated) ? 'w' : 'b', is_predicated ? "t" : "",
         size < lane_size          ? "s16"
         : by_words(is_predicated) ? "u32"
                                   : "u8",
         to, address);
  }

  [[nodiscard]] bool by_words(bool is_predicated) const { return is_aligned && size == lane_size && !is_predicated; }
};

}  // namespace itc::c::m55
