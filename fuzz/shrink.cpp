#include "fuzz/shrink.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <ranges>

namespace itc::fuzz {
namespace {

bool is_plain_tensor(const Value& value) {
  return value.role == Value::Role::Tensor && std::ranges::all_of(value.samples, [](const at::Tensor& sample) {
           return sample.isfinite().all().item<bool>();
         });
}

/// Models that end early: each computes one value.
std::vector<Model> beginnings(const Model& model) {
  std::vector<Model> models;
  for (const Call& call : model.calls) {
    for (const Ref result : call.results) {
      if (!is_plain_tensor(model[result]) || !model[result].depends_on_input || model.outputs == Refs{result}) continue;
      models.push_back(model);
      models.back().outputs = {result};
    }
  }
  for (size_t k = 0; model.outputs.size() > 2 && k < model.outputs.size(); ++k) {
    models.push_back(model);
    std::erase(models.back().outputs, model.outputs[k]);
  }
  return models;
}

/// Models that start late: in each, the results of one call are leaves that hold what it gave.
std::vector<Model> endings(const Model& model) {
  const auto can_be_leaf = [&](Ref ref) {
    const Value& value = model[ref];
    return is_plain_tensor(value) && !value.has_length && value.samples[0].dim() > 0 &&
           std::ranges::count(model.outputs, ref) == 0;
  };
  std::vector<Model> models;
  for (size_t position = model.calls.size(); position-- > 0;) {
    if (!std::ranges::all_of(model.calls[position].results, can_be_leaf)) continue;
    Model& cut = models.emplace_back(model);
    for (const Ref ref : model.calls[position].results) {
      cut.values[ref.id].role = model[ref].depends_on_input ? Value::Role::Input : Value::Role::Constant;
    }
    cut.calls.erase(cut.calls.begin() + static_cast<ptrdiff_t>(position));
  }
  return models;
}

/// Takes the first smaller model that fails, if there is one.
bool shrink_model(Trial& trial, const std::function<bool(const Trial&)>& fails) {
  for (const auto candidates : {beginnings, endings}) {
    for (Model& model : candidates(trial.model)) {
      model.prune();
      const bool is_smaller =
          model.calls.size() + model.outputs.size() < trial.model.calls.size() + trial.model.outputs.size();
      if (!is_smaller || !fails({model, trial.settings, trial.optimization})) continue;
      trial.model = std::move(model);
      return true;
    }
  }
  return false;
}

void shrink_settings(Trial& trial, const std::function<bool(const Trial&)>& fails) {
  const auto attempt = [&](const auto& change) {
    Trial plainer = trial;
    change(plainer.settings);
    if (options_of(plainer.settings) != options_of(trial.settings) && fails(plainer)) trial = std::move(plainer);
  };
  const auto reset = [&](auto member) {
    attempt([&](Settings& settings) { settings.quantization.*member = quant::Options{}.*member; });
  };
  attempt([](Settings& settings) { settings.target = Settings{}.target; });
  attempt([](Settings& settings) { settings.ram_budget.reset(); });
  attempt([](Settings& settings) { settings.channels_last_inputs = false; });
  attempt([](Settings& settings) { settings.quantization.effort = quant::Effort::Fast; });
  using quant::Options;
  for (const auto width : {&Options::accumulator_bits, &Options::weight_bits, &Options::act_bits}) reset(width);
  for (const auto flag : {&Options::narrow_weights, &Options::narrow_acts, &Options::power_of_two,
                          &Options::per_channel, &Options::symmetric, &Options::strict_bits}) {
    reset(flag);
  }
}

}  // namespace

Trial shrink(Trial trial, const std::function<bool(const Trial&)>& fails) {
  while (shrink_model(trial, fails)) {
  }
  shrink_settings(trial, fails);
  return trial;
}

}  // namespace itc::fuzz
