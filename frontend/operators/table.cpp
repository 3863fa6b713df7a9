#include "frontend/operators/table.hpp"

#include <ranges>

#include "frontend/operator_list.hpp"

namespace itc::frontend {
namespace {

const std::vector<std::pair<std::string, Rules>>& groups() {
  static const std::vector<std::pair<std::string, Rules>> all = {
      {"Convolution", convolution_rules()},
      {"Matrix products", matrix_rules()},
      {"Attention", attention_rules()},
      {"Recurrent layers", recurrent_rules()},
      {"Normalization", normalization_rules()},
      {"Pooling", pooling_rules()},
      {"Resizing and padding", resize_rules()},
      {"Functions of one tensor", activation_rules()},
      {"Arithmetic and logic", arithmetic_rules()},
      {"Reductions", reduction_rules()},
      {"Shapes and copies", shape_rules()},
      {"Indexing", indexing_rules()},
      {"Fourier transforms and complex numbers", spectrum_rules()},
      {"Sizes that depend on the data", data_dependent_rules()},
      {"Quantization-aware training", fake_quantize_rules()},
  };
  return all;
}

}  // namespace

const Rule* find_rule(const std::string& name) {
  static const auto by_name = index_by_name(groups() | std::views::values | std::views::join, &Rule::names);
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

bool reads_elements_as_numbers(std::string_view name) {
  return name == "item" || name == "_local_scalar_dense" || name == "is_nonzero";
}

bool only_checks(std::string_view name) { return name.starts_with("_assert"); }

std::vector<OperatorGroup> supported_operators() {
  std::vector<OperatorGroup> list;
  for (const auto& [title, rules] : groups()) {
    const auto index = index_by_name(rules, &Rule::names);
    const auto names = index | std::views::keys;
    list.push_back({title, {names.begin(), names.end()}});
  }
  return list;
}

}  // namespace itc::frontend
