#include "fuzz/trial.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "export/c/emit.hpp"
#include "fuzz/growth.hpp"

namespace itc::fuzz {
namespace {

/// Optimizing takes several times as long as all else that is done with a graph.
constexpr double kOptimizedShare = 0.05;

int some_width(Random& random) {
  if (random.chance(0.6)) return 8;
  return random.coin() ? random.pick({4, 16}) : static_cast<int>(random.integer(2, 16));
}

Settings some_settings(Random& random) {
  Settings settings;
  settings.formats = {Format::C};
  settings.target = random.pick(c::target_names());
  settings.channels_last_inputs = random.chance(0.4);
  if (random.chance(0.2)) settings.ram_budget = 1;  // Out of reach, so the plan is the smallest that there is.
  quant::Options& options = settings.quantization;
  options.weight_bits = some_width(random);
  options.act_bits = some_width(random);
  options.narrow_weights = random.coin();
  options.narrow_acts = random.chance(0.2);
  options.power_of_two = random.chance(0.2);
  options.per_channel = random.chance(0.75);
  options.symmetric = random.chance(0.2);
  options.strict_bits = random.chance(0.4);
  options.effort = random.chance(0.25) ? quant::Effort::Normal : quant::Effort::Fast;
  return settings;
}

}  // namespace

Trial make_trial(const Registry& registry, uint64_t seed, const std::string& target) {
  Random random(~seed);
  Trial trial{Growth::grow(registry, seed), some_settings(random)};
  trial.settings.name = fmt::format("graph{}", seed);
  if (random.chance(kOptimizedShare)) trial.optimization = "-O2";
  quant::Options& options = trial.settings.quantization;
  if (options.strict_bits && options.act_bits <= 8 && random.chance(0.15))
    options.accumulator_bits = random.pick({20, 24});
  if (!target.empty()) trial.settings.target = target;
  return trial;
}

std::vector<at::Tensor> samples_of(const Model& model, const hir::Graph& graph) {
  std::vector<at::Tensor> samples;
  for (const Ref input : model.leaves(Value::Role::Input)) {
    const int64_t rows = graph[graph.inputs.at(samples.size()).value].shape.at(0);
    samples.push_back(at::cat(model[input].samples).unflatten(0, {-1, rows}));
  }
  return samples;
}

std::string options_of(const Settings& settings) {
  const quant::Options& options = settings.quantization;
  std::string text =
      fmt::format("--target {} --weight-bits {} --act-bits {}", settings.target, options.weight_bits, options.act_bits);
  for (const auto& [is_set, option] : {std::pair{options.narrow_weights, "--narrow"},
                                       {options.narrow_acts, "--narrow-acts"},
                                       {options.power_of_two, "--scale pot"},
                                       {!options.per_channel, "--granularity tensor"},
                                       {options.symmetric, "--symmetric"},
                                       {options.strict_bits, "--strict-bits"},
                                       {options.effort == quant::Effort::Fast, "--effort fast"},
                                       {settings.channels_last_inputs, "--input-layout nhwc"},
                                       {settings.ram_budget.has_value(), "--ram 1"}}) {
    if (is_set) text += fmt::format(" {}", option);
  }
  return options.accumulator_bits == 0 ? text : fmt::format("{} --acc-bits {}", text, options.accumulator_bits);
}

}  // namespace itc::fuzz
