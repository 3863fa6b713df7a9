#pragma once

// Numbers in a model's code. One that depends on the input, such as x.item(), is a tensor without axes.

#include <ATen/core/ivalue.h>

#include <optional>
#include <string>
#include <vector>

#include "frontend/trace/tracer.hpp"

namespace itc::frontend {

/// Applies one of Python's operators, named as in its module `operator`. Empty for a name that it does not know.
[[nodiscard]] std::optional<c10::IValue> apply_python_operator(std::string_view name,
                                                               const std::vector<c10::IValue>& operands);

/// A list of the given type; or of any type, if it is for numbers and one of them depends on the input.
[[nodiscard]] c10::IValue make_list(const c10::TypePtr& item_type, const std::vector<c10::IValue>& items);

/// The size of an axis.
[[nodiscard]] c10::IValue size_of(Tracer& tracer, const at::Tensor& tensor, int64_t axis);
/// The number of elements.
[[nodiscard]] c10::IValue count_of(Tracer& tracer, const at::Tensor& tensor);
/// The tensor's one element.
[[nodiscard]] c10::IValue item_of(const Tracer& tracer, const at::Tensor& tensor);

/// An operator's arguments in order and of the types it takes. One that `given` leaves out has its default.
[[nodiscard]] std::vector<c10::IValue> arguments_by_name(
    const c10::FunctionSchema& schema, const std::function<std::optional<c10::IValue>(const std::string&)>& given);

/// Calls an ATen operator. A number given for a tensor is wrapped, and a tensor given for a number selects the
/// overload that takes one.
[[nodiscard]] std::vector<c10::IValue> call_with_numbers(Tracer& tracer, const c10::OperatorHandle& op,
                                                         std::vector<c10::IValue> arguments);

}  // namespace itc::frontend
