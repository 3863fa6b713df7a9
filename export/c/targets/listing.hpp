#pragma once

#include <fmt/format.h>

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "export/c/unit.hpp"

namespace itc::c {

/// The instructions of one naked function, which leaves nothing to the compiler's register allocator or optimization
/// level, with a bound on their bytes and an estimate of their cycles.
class Listing {
 public:
  explicit Listing(int64_t stack_bytes = 0) : stack_bytes_(stack_bytes) {}
  Listing(const Listing&) = default;
  Listing& operator=(const Listing&) = default;
  virtual ~Listing() = default;

  void emit(std::string_view instruction, int64_t bytes, double cycles) { accept(instruction, bytes, cycles); }
  void add_cycles(double cycles) { cycles_ += cycles * repeats_; }

  /// A local label, which a branch names as `{}b` or `{}f`.
  int new_label() { return ++labels_; }
  void place(int label);
  /// Places a new one.
  int label();

  /// Counts the cycles of what `body` writes this many times.
  void repeat(double times, const std::function<void()>& body);

  /// Moves what `body` writes to the end of the function, whatever is emitted later.
  void at_end(const std::function<void()>& body);

  [[nodiscard]] double cycles() const { return cycles_; }
  [[nodiscard]] int64_t bytes() const { return bytes_; }
  [[nodiscard]] int64_t stack_bytes() const { return stack_bytes_; }

  /// Adds the function to the file and returns its name. Each parameter is a C type.
  [[nodiscard]] std::string define(Unit& unit, std::string_view stem, const std::vector<std::string>& parameters) const;

 protected:
  /// A core that reorders instructions may hold them back until `flush`.
  virtual void accept(std::string_view instruction, int64_t bytes, double cycles);
  virtual void flush() {}

 private:
  int64_t stack_bytes_;
  std::string lines_;
  std::string last_lines_;
  int64_t bytes_ = 8;  ///< For alignment, and a trap that compilers may append.
  double cycles_ = 0;
  double repeats_ = 1;
  int labels_ = 0;
};

/// A function whose outer loop takes as many turns as its caller asks for. It is cheap to copy.
class Routine {
 public:
  Routine() = default;
  /// The listing counts one turn, and `call_cycles` of its cycles lie outside the loop.
  Routine(const Listing& code, double call_cycles)
      : code_(std::make_shared<const Listing>(code)),
        call_cycles_(call_cycles),
        turn_cycles_(code.cycles() - call_cycles) {}

  [[nodiscard]] const Listing& code() const { return *code_; }
  [[nodiscard]] double cycles(int64_t calls, int64_t turns) const {
    return call_cycles_ * static_cast<double>(calls) + turn_cycles_ * static_cast<double>(turns);
  }

 private:
  std::shared_ptr<const Listing> code_;
  double call_cycles_ = 0;
  double turn_cycles_ = 0;
};

}  // namespace itc::c
