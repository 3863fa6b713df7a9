#pragma once

#include <optional>
#include <string>
#include <vector>

#include "driver/device/process.hpp"
#include "driver/device/verify.hpp"

namespace itc::device {

/// An emulated board, with the linker's names for its memory.
struct Board {
  std::string name;
  std::string memory_map;
};

/// How to build and run the C of one target on this computer.
struct Machine {
  Command compile;  ///< For the model.
  Command link;     ///< Also compiles the harness.
  Command libraries;
  Command emulator;           ///< Empty where the code runs natively.
  bool uses_simde = false;    ///< Portable C stands in for the intrinsics.
  std::vector<Board> boards;  ///< For bare metal: the first that the program fits is used.
  std::string packages;       ///< What to install on Debian.
  std::optional<std::string> obstacle;
};

/// Throws UserError for an unknown target.
[[nodiscard]] Machine machine_for(const std::string& target, const Toolchain& toolchain);

}  // namespace itc::device
