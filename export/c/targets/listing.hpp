#pragma once

#include <fmt/format.h>

#include <functional>
#include <string>
#include <vector>

#include "export/c/unit.hpp"

namespace itc::c {

/// The instructions of one naked function, which leaves nothing to the compiler's register allocator or optimization
/// level, with a bound on their bytes and an estimate of their cycles.
class Listing {
 public:
  void emit(std::string_view instruction, int64_t bytes, double cycles);

  /// Places a new local label, which a later branch names as `{}b`.
  int label();

  /// Counts the cycles of what `body` writes this many times.
  void repeat(double times, const std::function<void()>& body);

  [[nodiscard]] double cycles() const { return cycles_; }
  [[nodiscard]] int64_t bytes() const { return bytes_; }

  /// Adds the function to the file and returns its name. Each parameter is a C type.
  [[nodiscard]] std::string define(Unit& unit, std::string_view stem, const std::vector<std::string>& parameters) const;

 private:
  std::string lines_;
  int64_t bytes_ = 8;  ///< For alignment, and a trap that compilers may append.
  double cycles_ = 0;
  double repeats_ = 1;
  int labels_ = 0;
};

}  // namespace itc::c
