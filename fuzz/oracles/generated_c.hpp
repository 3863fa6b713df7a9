#pragma once

#include <optional>
#include <span>
#include <string>

#include "export/c/emit.hpp"
#include "fuzz/oracles/oracles.hpp"
#include "ir/lir/saved_model.hpp"

namespace itc::fuzz {

/// One model's C, with what it must equal.
struct GeneratedC {
  lir::SavedModel model;
  c::Source source;
  IntegerSamples samples;
};

/// The first difference between the C and the interpreter, if any. Several models, of one target and with different
/// names, are compiled and run as one program, since starting the compiler and the emulator costs more than they do.
[[nodiscard]] std::optional<std::string> find_mismatch(std::span<const GeneratedC* const> models,
                                                       const std::string& optimization);

}  // namespace itc::fuzz
