#pragma once

#include <optional>
#include <set>
#include <string>

#include "fuzz/onnx_runtime/client.hpp"
#include "fuzz/trial.hpp"

namespace itc::fuzz {

/// What can run on this machine.
struct BackEnds {
  std::set<std::string> targets;
  OnnxRuntime* onnx = nullptr;
};

struct Failure {
  std::string stage;  ///< Such as "import" or "C".
  std::string message;
};

/// Takes the trial through the whole pipeline, with an oracle after each step, and returns the first failure.
/// With a `stage`, it leaves out the oracles of all others.
[[nodiscard]] std::optional<Failure> judge(const Trial& trial, const BackEnds& back_ends, const std::string& stage = "");

}  // namespace itc::fuzz
