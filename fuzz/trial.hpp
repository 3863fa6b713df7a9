#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "driver/settings.hpp"
#include "fuzz/model.hpp"
#include "fuzz/registry.hpp"

namespace itc::fuzz {

/// One model with the settings that it is quantized with.
struct Trial {
  Model model;
  Settings settings;
};

/// The same seed gives the same trial on every machine. Its target is the one given, or else any.
[[nodiscard]] Trial make_trial(const Registry& registry, uint64_t seed, const std::string& target = "");

/// One tensor per input, with the samples on its first axis.
[[nodiscard]] std::vector<at::Tensor> samples_of(const Model& model);

/// The options that give these settings, as far as `make_trial` varies them.
[[nodiscard]] std::string options_of(const Settings& settings);

}  // namespace itc::fuzz
