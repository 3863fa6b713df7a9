#pragma once

#include <optional>
#include <set>
#include <string>

#include "fuzz/onnx_runtime/client.hpp"
#include "fuzz/oracles/generated_c.hpp"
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

inline constexpr const char* kStageOfC = "C";

struct Verdict {
  std::optional<Failure> failure;
  std::optional<GeneratedC> c;  ///< Not run yet, so that the caller can run many at once.
};

/// Takes the trial through the whole pipeline, with an oracle after each step, up to the first failure.
/// With a `stage`, it leaves out the oracles of all others, and runs the C itself if that is the stage.
[[nodiscard]] Verdict judge(const Trial& trial, const BackEnds& back_ends, const std::string& stage = "");

}  // namespace itc::fuzz
