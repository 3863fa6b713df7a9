#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "driver/settings.hpp"
#include "fuzz/model.hpp"
#include "fuzz/registry.hpp"
#include "ir/hir/graph.hpp"

namespace itc::fuzz {

/// One model with the settings that it is quantized with.
struct Trial {
  Model model;
  Settings settings;
  std::string optimization = "-O0";  ///< Of the C compiler.
};

/// The same seed gives the same trial on every machine. Its target is the one given, or else any.
[[nodiscard]] Trial make_trial(const Registry& registry, uint64_t seed, const std::string& target = "");

/// One tensor per input, with the samples on its first axis. Where the importer has taken the model's first axis for a
/// batch, each of its rows is a sample.
[[nodiscard]] std::vector<at::Tensor> samples_of(const Model& model, const hir::Graph& graph);

/// The options that give these settings, as far as `make_trial` varies them.
[[nodiscard]] std::string options_of(const Settings& settings);

}  // namespace itc::fuzz
