#pragma once

#include <string>

#include "export/c/emit.hpp"

namespace itc::c {

/// The parts of the files that users call.
struct Interface {
  std::string declarations;  ///< Macros and prototypes, which both files hold.
  std::string helpers;       ///< Inline conversions from and to float, which only the header holds.
  std::string definitions;
};

/// `offsets` gives each tensor's place in the arena.
[[nodiscard]] Interface write_interface(const lir::Program& program, const Options& options,
                                        const std::vector<int64_t>& offsets);

/// The prefix of a model's macros.
[[nodiscard]] std::string macro_prefix(std::string_view name);

}  // namespace itc::c
