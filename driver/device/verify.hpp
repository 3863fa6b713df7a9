#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ir/lir/saved_model.hpp"

namespace itc::device {

/// What running the generated C showed.
struct Verdict {
  int64_t samples = 0;
  std::optional<std::string> mismatch;  ///< The first difference from the interpreter, in words.
  std::string ran_on;                   ///< The compiler and the machine or emulator.
  int64_t arena_bytes = 0;
  std::optional<int64_t> stack_bytes;
  std::optional<int64_t> flash_bytes;
  std::optional<double> microseconds;  ///< Per sample, where it ran natively.
};

/// How the C is built and run.
struct Toolchain {
  /// The default is `cc`, or GCC where it takes a cross compiler.
  enum class Compiler : uint8_t { Default, Gcc, Clang };
  Compiler compiler = Compiler::Default;
  std::string optimization = "-O2";
  bool strict = false;    ///< With -Wall -Wextra -Werror.
  bool sanitize = false;  ///< With the address and undefined-behaviour sanitizers, where the C runs natively.
  std::optional<std::string> emulated_cpu;  ///< For x86-avx2 and aarch64: runs under QEMU as this processor.
  std::vector<std::string> flags;           ///< More options for the model's compilation.
};

/// The stored samples, then seeded random and extreme values.
[[nodiscard]] std::vector<std::vector<lir::Bytes>> default_inputs(const lir::SavedModel& model);

/// Why the target's C cannot be built or run on this machine, with what to install; nothing if it can.
[[nodiscard]] std::optional<std::string> obstacle(const std::string& target);

/// Compiles NAME.c in the folder for the model's target, runs it and compares every bit with the interpreter.
/// C that does not build, crashes or hangs is a mismatch. Throws UserError if the target cannot run here.
[[nodiscard]] Verdict verify(const lir::SavedModel& model, const std::filesystem::path& folder,
                             const std::vector<std::vector<lir::Bytes>>& samples, const Toolchain& toolchain = {});

}  // namespace itc::device
