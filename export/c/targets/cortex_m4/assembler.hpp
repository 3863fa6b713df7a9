#pragma once

#include <fmt/format.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "export/c/targets/listing.hpp"

namespace itc::c::m4 {

/// r0 to r12, then lr and sp. Instructions on the first eight are often half as long.
enum class Reg : uint8_t { R0, R1, R2, R3, R4, R5, R6, R7, R8, R9, R10, R11, R12, Lr, Sp };

constexpr int kRegisters = 14;
constexpr int64_t kLargestOffset = 4095;

[[nodiscard]] std::string format_as(Reg reg);

/// Registers `first` to `first + count - 1`.
[[nodiscard]] std::vector<Reg> registers(int first, int count);

/// A Thumb-2 function, with its cycles on a Cortex-M4 without wait states.
class Assembler : public Listing {
 public:
  /// Saves the registers that a callee must, and reserves words at sp.
  explicit Assembler(int64_t frame_words);

  /// An instruction of one cycle.
  template <class... Args>
  void op(fmt::format_string<Args...> text, Args&&... args) {
    emit(fmt::format(text, std::forward<Args>(args)...), 4, 1);
  }

  /// Extends the sign of elements of 1 or 2 bytes. A load costs two cycles, or one right after another.
  void load(Reg to, Reg base, int64_t offset, int size = 4);
  void store(Reg from, Reg base, int64_t offset, int size = 4);
  void add(Reg to, Reg from, int64_t value);
  void set(Reg to, int64_t value);

  void add_in_frame(int64_t frame_offset, int64_t value, Reg spare);
  /// Takes 1 from a word of the frame, and sets the flags.
  void count_down(int64_t frame_offset, Reg spare);

  /// Repeats the body while the flags that `test` leaves say "not equal". `times` is what that comes to.
  void loop(double times, const std::function<void()>& body, const std::function<void()>& test);
  /// Repeats the body, with a counter in a word of the frame.
  void counted_loop(int64_t times, int64_t frame_offset, Reg spare, const std::function<void()>& body);
  /// Repeats the body until `fetch` leaves 0 in a low register. The body is under 120 bytes.
  void while_not_zero(double times, Reg flag, const std::function<void()>& fetch, const std::function<void()>& body);

 private:
  void emit(std::string_view instruction, int64_t bytes, double cycles);

  std::optional<Reg> just_loaded_;
};

/// Issues loads as late as can be, and then as many in a row as there are free registers.
class LoadQueue {
 public:
  using Id = size_t;

  LoadQueue(Assembler& assembler, std::vector<Reg> free) : assembler_(assembler), free_(std::move(free)) {}

  /// Loads are queued in the order of their first use.
  Id queue(Reg base, int64_t offset, int size = 4);
  /// The base is what an earlier load brought, once `get` has been called for that.
  Id queue_through(Id pointer, int64_t offset, int size);

  Reg get(Id id);
  void release(Id id);
  /// Gives the queue one more register.
  void donate(Reg reg) { free_.push_back(reg); }
  /// Takes a free register from it.
  Reg take();

 private:
  struct Load {
    Reg base = Reg::Sp;
    int64_t offset = 0;
    int size = 4;
    std::optional<Id> pointer;
    Reg reg = Reg::R0;
    bool used = false;
  };

  Assembler& assembler_;
  std::vector<Reg> free_;
  std::vector<Load> loads_;
  size_t issued_ = 0;
};

}  // namespace itc::c::m4
