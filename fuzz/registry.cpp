#include "fuzz/registry.hpp"

#include <algorithm>
#include <cmath>

#include "fuzz/generators/generators.hpp"
#include "ir/error.hpp"

namespace itc::fuzz {
namespace {

void check_weight(std::string_view name, double weight) {
  if (weight > 0 && std::isfinite(weight)) return;
  throw UserError("the weight of {} is {}, but must be a number above 0; use 0.001 to make it rare", name, weight);
}

bool is_numbered_argument(std::string_view name) {
  constexpr std::string_view kPrefix = "arg_";
  return name.starts_with(kPrefix) && name.size() > kPrefix.size() &&
         name.find_first_not_of("0123456789", kPrefix.size()) == std::string_view::npos;
}

/// PyTorch has many operators in several of these places, such as torch.relu and torch.nn.functional.relu.
std::string_view without_module(std::string_view name) {
  for (const std::string_view module : {"torch.nn.functional.", "torch.Tensor.", "torch.ops.aten.", "torch."}) {
    if (name.starts_with(module)) return name.substr(module.size());
  }
  return name;
}

}  // namespace

Registry::Registry() : operators_{{.name = "arg"}, {.name = "constant"}} {}

Registry Registry::standard() {
  Registry registry;
  add_arithmetic(registry);
  add_activations(registry);
  add_layout(registry);
  add_products(registry);
  add_windows(registry);
  add_reductions(registry);
  add_selections(registry);
  add_spectra(registry);
  add_rarities(registry);
  return registry;
}

void Registry::add(Operator op) {
  check_weight(op.name, op.weight);
  if (!op.generate) throw UserError("the operator {} needs a generator", op.name);
  if (std::ranges::count(operators_, op.name, &Operator::name) > 0) {
    throw UserError("the operator {} is registered already; give the new one another name", op.name);
  }
  operators_.push_back(std::move(op));
}

size_t Registry::position_of(std::string_view name) const {
  const std::string_view wanted = is_numbered_argument(name) ? "arg" : name;
  auto found = std::ranges::find(operators_, wanted, &Operator::name);
  if (found == operators_.end() && !name.empty()) found = std::ranges::find(operators_, name, &Operator::torch_name);
  if (found == operators_.end() && name.starts_with("torch.")) {
    found = std::ranges::find_if(operators_, [&](const Operator& op) {
      return !op.torch_name.empty() && without_module(op.torch_name) == without_module(name);
    });
  }
  if (found == operators_.end())
    throw UserError("unknown operator '{}'; `itc-quant fuzz --list` shows the names", name);
  return found - operators_.begin();
}

void Registry::set_weight(std::string_view name, double weight) { set_weights({{std::string(name), weight}}); }

void Registry::set_weights(const Weights& weights) {
  std::vector<Operator> changed = operators_;
  for (const auto& [name, weight] : weights) {
    check_weight(name, weight);
    changed[position_of(name)].weight = weight;
  }
  operators_ = std::move(changed);
}

}  // namespace itc::fuzz
