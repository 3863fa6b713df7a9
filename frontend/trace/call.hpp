#pragma once

#include <ATen/core/ivalue.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/trace/value.hpp"

namespace c10 {
class OperatorHandle;
}

namespace itc::frontend {

using Params = std::vector<std::pair<std::string, hir::Param>>;

/// One call of an ATen operator. Arguments go by their names in its schema, so one rule can serve many overloads.
class Call {
 public:
  Call(const c10::OperatorHandle& op, std::vector<c10::IValue> arguments);

  /// Without the namespace, the overload and the mark of working in place.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const c10::OperatorHandle& op() const { return op_; }

  /// The argument, or null if the overload has none of that name or it is None.
  [[nodiscard]] const c10::IValue* find(std::string_view name) const;
  [[nodiscard]] bool has(std::string_view name) const { return find(name) != nullptr; }
  /// Replaces the argument if the overload has it.
  void set(std::string_view name, c10::IValue value);

  /// A tensor or a number as a value; undefined for None.
  [[nodiscard]] Value operator[](size_t position) const;
  [[nodiscard]] Value value(std::string_view name) const;
  [[nodiscard]] Values values(std::string_view name) const;

  [[nodiscard]] int64_t integer(std::string_view name, int64_t otherwise = 0) const;
  [[nodiscard]] double real(std::string_view name, double otherwise = 0) const;
  [[nodiscard]] at::Scalar scalar(std::string_view name, const at::Scalar& otherwise) const;
  [[nodiscard]] bool flag(std::string_view name) const { return real(name) != 0; }
  [[nodiscard]] std::string text(std::string_view name) const;
  /// A list of integers, or one integer as a list; empty if absent.
  [[nodiscard]] Shape integers(std::string_view name) const;
  /// One integer for each of `axes`: a single one is repeated, and none means `otherwise`.
  [[nodiscard]] Shape per_axis(std::string_view name, int64_t axes, int64_t otherwise) const;

  /// The shape of LibTorch's result.
  [[nodiscard]] Shape shape(size_t result = 0) const { return results[result].sizes().vec(); }

  /// Runs the operator in LibTorch.
  [[nodiscard]] std::vector<c10::IValue> run() const;
  /// Its first result with some arguments replaced.
  [[nodiscard]] at::Tensor run_with(const std::vector<std::pair<std::string_view, c10::IValue>>& changes) const;

  /// Says how `inspect` shows the call.
  void describe(std::string op, Params params = {}) { description = {std::move(op), std::move(params)}; }

  std::vector<c10::IValue> arguments;
  std::vector<Values> operands;     ///< The values of each argument's tensors.
  std::vector<at::Tensor> results;  ///< LibTorch's, with lists spliced in.
  std::optional<std::pair<std::string, Params>> description;
  double tolerance = 0;  ///< How far the graph may be from LibTorch's result, beyond float rounding.

 private:
  [[nodiscard]] std::optional<size_t> position_of(std::string_view name) const;

  const c10::OperatorHandle& op_;
  std::string name_;
};

/// The tensors in a value, through lists, tuples and dicts. None inside a list gives an undefined tensor.
[[nodiscard]] std::vector<at::Tensor> tensors_in(const c10::IValue& value);

}  // namespace itc::frontend
