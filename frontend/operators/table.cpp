#include "frontend/operators/table.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "frontend/operator_list.hpp"
#include "ir/error.hpp"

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
      {"Sizes that depend on the data", data_dependent_rules()},
      {"Quantization-aware training", fake_quantize_rules()},
  };
  return all;
}

std::vector<std::string> names_of(const Rule& rule) {
  std::vector<std::string> names;
  for (const auto word : std::views::split(rule.names, ' ')) names.emplace_back(word.begin(), word.end());
  return names;
}

}  // namespace

const Rule* find_rule(const std::string& name) {
  static const auto by_name = [] {
    std::unordered_map<std::string, const Rule*> index;
    for (const Rule& rule : groups() | std::views::values | std::views::join) {
      for (const std::string& each : names_of(rule))
        ensure(index.emplace(each, &rule).second, "{} has two rules", each);
    }
    return index;
  }();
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
    std::vector<std::string>& names = list.emplace_back(OperatorGroup{title}).names;
    for (const Rule& rule : rules) std::ranges::copy(names_of(rule), std::back_inserter(names));
    std::ranges::sort(names);
  }
  return list;
}

}  // namespace itc::frontend
