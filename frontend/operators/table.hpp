#pragma once

// The one table that spells ATen operators in HIR, for every kind of model file.

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/trace/arithmetic.hpp"
#include "frontend/trace/call.hpp"
#include "frontend/trace/layout.hpp"

namespace itc::frontend {

struct Rule {
  /// `emit` returns a Value, or Values for as many of the results as it can give. It may throw Unsupported.
  template <class Emit>
  Rule(std::string_view names, const Emit& emit, bool (*applies)(const Call&) = nullptr)
      : names(names), emit([emit](Call& call) { return Values{emit(call)}; }), applies(applies) {}

  std::string_view names;  ///< Separated by spaces. Each stands for all overloads, in place or not.
  std::function<Values(Call&)> emit;
  bool (*applies)(const Call&);  ///< If it says no, LibTorch's own decomposition is traced instead.
};

using Rules = std::vector<Rule>;

[[nodiscard]] const Rule* find_rule(const std::string& name);
/// The rule for a call that reads or gives complex numbers. It sees each such tensor through `as_pairs`.
[[nodiscard]] inline const Rule* find_complex_rule(const std::string& name) { return find_rule(name + "(complex)"); }
[[nodiscard]] bool is_complex(const c10::IValue& value);
/// A complex tensor as a real one whose last axis holds the two parts. Any other stays as it is.
[[nodiscard]] at::Tensor as_pairs(const at::Tensor& tensor);

/// Whether the operator hands a tensor's elements to the code that runs the model.
[[nodiscard]] bool reads_elements_as_numbers(std::string_view name);
/// Whether the operator is an assertion, which has no result.
[[nodiscard]] bool only_checks(std::string_view name);

[[nodiscard]] bool is_fake_quantize(std::string_view name);
/// Keeps a fake-quantize call from learning new scales from the example.
void freeze_observer(Call& call);
/// The grid that a fake-quantize call rounds a constant to, if it does.
[[nodiscard]] std::optional<TrainedGrid> trained_grid(const Call& call);

// The table's parts, one to a file.
[[nodiscard]] Rules activation_rules();
[[nodiscard]] Rules arithmetic_rules();
[[nodiscard]] Rules attention_rules();
[[nodiscard]] Rules convolution_rules();
[[nodiscard]] Rules data_dependent_rules();
[[nodiscard]] Rules fake_quantize_rules();
[[nodiscard]] Rules indexing_rules();
[[nodiscard]] Rules matrix_rules();
[[nodiscard]] Rules normalization_rules();
[[nodiscard]] Rules pooling_rules();
[[nodiscard]] Rules recurrent_rules();
[[nodiscard]] Rules reduction_rules();
[[nodiscard]] Rules resize_rules();
[[nodiscard]] Rules shape_rules();
[[nodiscard]] Rules spectrum_rules();

// What several parts share.

/// x[mask] for a mask over x's first axes.
[[nodiscard]] Value select_by_mask(const Value& x, const Value& mask);
/// Over the last axes. The gain and the bias may be undefined.
[[nodiscard]] Value normalize(const Value& x, int64_t axes, bool centered, double epsilon, const Value& gain,
                              const Value& bias);
/// Multiplies one axis by the matrix [out][in].
[[nodiscard]] Value resample(const Value& x, int64_t axis, const at::Tensor& matrix);
/// Throws Unsupported if a matrix for `resample` would be too large.
void check_resample_size(int64_t outputs, int64_t inputs);

}  // namespace itc::frontend
