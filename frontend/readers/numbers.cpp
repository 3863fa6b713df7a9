#include "frontend/readers/numbers.hpp"

#include <ATen/ATen.h>
#include <ATen/ScalarOps.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <map>

namespace itc::frontend {
namespace {

using Operator = at::Tensor (*)(const at::Tensor&, const at::Tensor&);

#define ITC_OPERATOR(name, expression) \
  {name, []([[maybe_unused]] const at::Tensor& a, [[maybe_unused]] const at::Tensor& b) { return (expression); }}

const std::map<std::string_view, Operator>& python_operators() {
  static const std::map<std::string_view, Operator> all = {
      ITC_OPERATOR("add", a + b),
      ITC_OPERATOR("sub", a - b),
      ITC_OPERATOR("mul", a * b),
      ITC_OPERATOR("truediv", a.to(at::kDouble) / b),
      ITC_OPERATOR("floordiv", at::floor_divide(a, b)),
      ITC_OPERATOR("mod", at::remainder(a, b)),
      ITC_OPERATOR("pow", at::pow(a, b)),
      ITC_OPERATOR("neg", -a),
      ITC_OPERATOR("pos", a),
      ITC_OPERATOR("abs", a.abs()),
      ITC_OPERATOR("sqrt", a.sqrt()),
      ITC_OPERATOR("exp", a.exp()),
      ITC_OPERATOR("log", a.log()),
      ITC_OPERATOR("floor", a.floor().to(at::kLong)),
      ITC_OPERATOR("ceil", a.ceil().to(at::kLong)),
      ITC_OPERATOR("round", a.round().to(at::kLong)),
      ITC_OPERATOR("trunc", a.to(at::kLong)),
      ITC_OPERATOR("int", a.to(at::kLong)),
      ITC_OPERATOR("float", a.to(at::kDouble)),
      ITC_OPERATOR("bool", a.to(at::kBool)),
      ITC_OPERATOR("max", at::maximum(a, b)),
      ITC_OPERATOR("min", at::minimum(a, b)),
      ITC_OPERATOR("eq", a == b),
      ITC_OPERATOR("ne", a != b),
      ITC_OPERATOR("lt", a < b),
      ITC_OPERATOR("le", a <= b),
      ITC_OPERATOR("gt", a > b),
      ITC_OPERATOR("ge", a >= b),
      ITC_OPERATOR("and_", a.logical_and(b)),
      ITC_OPERATOR("or_", a.logical_or(b)),
      ITC_OPERATOR("not", a.logical_not()),
  };
  return all;
}

#undef ITC_OPERATOR

at::Tensor as_tensor(const c10::IValue& number) {
  if (number.isTensor()) return number.toTensor();
  return at::native::wrapped_scalar_tensor(number.toScalar());
}

bool takes_tensor(const c10::Argument& formal) { return c10::TensorType::get()->isSubtypeOf(*formal.type()); }

UserError needs_constant(const c10::OperatorHandle& op, const c10::Argument& formal) {
  return UserError("the {} of {} depends on a value computed from the input, and has to be constant", formal.name(),
                   op.schema().name());
}

/// The overload with the same arguments that takes a tensor wherever one is given.
std::optional<c10::OperatorHandle> overload_for(const c10::OperatorHandle& op,
                                                const std::vector<c10::IValue>& arguments) {
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const char* overload : {"Tensor", "Tensor_mode", "Tensor_Tensor", "self", ""}) {
    const std::optional<c10::OperatorHandle> other = dispatcher.findSchema({op.schema().name(), overload});
    const auto fits = [](const c10::Argument& formal, const c10::IValue& given) {
      return !given.isTensor() || takes_tensor(formal);
    };
    if (other && std::ranges::equal(other->schema().arguments(), arguments, fits)) return other;
  }
  return std::nullopt;
}

}  // namespace

std::optional<c10::IValue> apply_python_operator(std::string_view name, const std::vector<c10::IValue>& operands) {
  const auto found = python_operators().find(name);
  const auto is_number = [](const c10::IValue& operand) { return operand.isScalar() || operand.isTensor(); };
  if (found == python_operators().end() || operands.empty() || !std::ranges::all_of(operands, is_number))
    return std::nullopt;
  const auto apply = [&] { return found->second(as_tensor(operands.front()), as_tensor(operands.back())); };
  if (std::ranges::any_of(operands, &c10::IValue::isTensor)) return apply();
  const Untraced in_full_precision;
  return apply().item();
}

c10::IValue make_list(const c10::TypePtr& item_type, const std::vector<c10::IValue>& items) {
  const bool is_mixed =
      item_type->isSubtypeOf(*c10::NumberType::get()) && std::ranges::any_of(items, &c10::IValue::isTensor);
  c10::impl::GenericList list(is_mixed ? c10::AnyType::get() : item_type);
  const bool holds_reals = item_type == c10::FloatType::get();
  for (const c10::IValue& item : items)
    list.push_back(holds_reals && item.isInt() ? c10::IValue(static_cast<double>(item.toInt())) : item);
  return list;
}

c10::IValue size_of(Tracer& tracer, const at::Tensor& tensor, int64_t axis) {
  const int64_t size = tensor.size(axis);
  const at::Tensor length =
      c10::maybe_wrap_dim(axis, tensor.dim()) == 0 ? tracer.run_time_length(tensor) : at::Tensor();
  return length.defined() ? c10::IValue(length) : c10::IValue(size);
}

c10::IValue count_of(Tracer& tracer, const at::Tensor& tensor) {
  const at::Tensor length = tracer.run_time_length(tensor);
  return length.defined() ? c10::IValue(length * (tensor.numel() / tensor.size(0))) : c10::IValue(tensor.numel());
}

c10::IValue item_of(const Tracer& tracer, const at::Tensor& tensor) {
  if (!tracer.depends_on_input(tensor)) return tensor.item();
  return tracer.bound_of(tensor) ? tensor : tensor.reshape({});
}

std::vector<c10::IValue> arguments_by_name(const c10::FunctionSchema& schema,
                                           const std::function<std::optional<c10::IValue>(const std::string&)>& given) {
  std::vector<c10::IValue> arguments;
  for (const c10::Argument& formal : schema.arguments()) {
    const std::optional<c10::IValue> found = given(formal.name());
    const auto optional = formal.type()->cast<c10::OptionalType>();
    const c10::TypePtr type = optional ? optional->getElementType() : formal.type();
    c10::IValue value = found.value_or(c10::IValue());
    if (value.isNone() && formal.default_value() && (!found || !optional)) value = *formal.default_value();
    if (value.isInt() && type == c10::FloatType::get()) value = static_cast<double>(value.toInt());
    if (value.isInt() && type == c10::BoolType::get()) value = value.toInt() != 0;
    if (const auto list = type->cast<c10::ListType>(); list && !value.isNone()) {
      value = make_list(list->getElementType(),
                        value.isList() ? value.toListRef().vec() : std::vector(formal.N().value_or(1), value));
    }
    arguments.push_back(std::move(value));
  }
  return arguments;
}

std::vector<c10::IValue> call_with_numbers(Tracer& tracer, const c10::OperatorHandle& op,
                                           std::vector<c10::IValue> arguments) {
  const std::string& name = op.schema().name();
  const std::vector<c10::Argument>& formals = op.schema().arguments();
  if (arguments.size() != formals.size()) throw UserError("{} is given {} arguments", name, arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    c10::IValue& argument = arguments[i];
    if (argument.isScalar() && takes_tensor(formals[i])) argument = as_tensor(argument);
    if (argument.isTensor() && !takes_tensor(formals[i])) {
      const at::Tensor& number = argument.toTensor();
      if (name == "aten::scalar_tensor") return {number};
      if (name == "aten::select")
        return {
            arguments[0].toTensor().index_select(arguments[1].toInt(), number.view({1})).squeeze(arguments[1].toInt())};
      if (const std::optional<c10::OperatorHandle> other = overload_for(op, arguments))
        return call_with_numbers(tracer, *other, arguments);
      throw needs_constant(op, formals[i]);
    }
    if (!argument.isList() || argument.toList().elementType() != c10::AnyType::get()) continue;
    // A list of sizes with a run-time length in it. A view keeps that length, so its bound can stand in.
    Shape sizes;
    for (const c10::IValue& size : argument.toListRef()) {
      const bool keeps_length = sizes.empty() &&
                                (name == "aten::view" || name == "aten::reshape" || name == "aten::expand") &&
                                tracer.run_time_length(arguments[0].toTensor()).defined();
      if (size.isTensor() && !(keeps_length && tracer.bound_of(size.toTensor()))) throw needs_constant(op, formals[i]);
      sizes.push_back(size.isTensor() ? *tracer.bound_of(size.toTensor()) : size.toInt());
    }
    argument = sizes;
  }
  op.callBoxed(arguments);
  return arguments;
}

}  // namespace itc::frontend
