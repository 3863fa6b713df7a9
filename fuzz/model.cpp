#include "fuzz/model.hpp"

#include <ATen/ATen.h>
#include <ATen/ScalarOps.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "ir/overloaded.hpp"

namespace itc::fuzz {
namespace {

/// Random calls are often unwise, and LibTorch would say so.
struct IgnoreWarnings final : c10::WarningHandler {
  void process(const c10::Warning& /*warning*/) override {}
};

c10::OperatorHandle operator_of(const Call& call) {
  const size_t dot = std::min(call.target.find('.'), call.target.size());
  const std::string overload = dot < call.target.size() ? call.target.substr(dot + 1) : "";
  return c10::Dispatcher::singleton().findSchemaOrThrow(("aten::" + call.target.substr(0, dot)).c_str(),
                                                        overload.c_str());
}

/// Python passes numbers where the schema has a tensor.
c10::IValue as_parameter(const at::Scalar& number, const c10::Argument& parameter) {
  if (parameter.type()->kind() != c10::TypeKind::TensorType) return number;
  return at::native::wrapped_scalar_tensor(number);
}

c10::IValue to_ivalue(const Model& model, const Argument& argument, const c10::Argument& parameter,
                      const std::function<at::Tensor(Ref)>& read) {
  return std::visit(Overloaded{[&](Default) { return parameter.default_value().value_or(c10::IValue()); },
                               [&](Ref ref) {
                                 return model[ref].role == Value::Role::Number
                                            ? as_parameter(read(ref).item(), parameter)
                                            : c10::IValue(read(ref));
                               },
                               [&](const Refs& refs) {
                                 c10::impl::GenericList list(parameter.type()->containedType(0));
                                 for (const Ref ref : refs) list.emplace_back(read(ref));
                                 return c10::IValue(list);
                               },
                               [&]<class Plain>(const Plain& plain) {
                                 if constexpr (std::is_arithmetic_v<Plain>)
                                   return as_parameter(plain, parameter);
                                 else
                                   return c10::IValue(plain);
                               }},
                    argument);
}

std::string names_of(const Model& model, const Refs& refs) {
  return fmt::format("{}", fmt::join(refs | std::views::transform([&](Ref ref) { return name_of(model, ref); }), ", "));
}

std::string text_of(const Model& model, const Argument& argument) {
  return std::visit(Overloaded{[](Default) { return std::string("..."); }, [&](Ref ref) { return name_of(model, ref); },
                               [&](const Refs& refs) { return fmt::format("[{}]", names_of(model, refs)); },
                               [](at::ScalarType type) { return std::string(c10::toString(type)); },
                               [](const auto& plain) { return fmt::format("{}", plain); }},
                    argument);
}

std::string type_of(const Value& value) {
  return fmt::format("{} {}", c10::toString(value.samples[0].scalar_type()), value.samples[0].sizes().vec());
}

}  // namespace

Refs operands_of(const Call& call) {
  Refs refs;
  for (const Argument& argument : call.arguments) {
    if (const auto* one = std::get_if<Ref>(&argument)) refs.push_back(*one);
    if (const auto* list = std::get_if<Refs>(&argument)) refs.insert(refs.end(), list->begin(), list->end());
  }
  return refs;
}

Refs Model::leaves(Value::Role role) const {
  std::vector<bool> is_read(values.size());
  for (const Call& call : calls) {
    for (const Ref ref : operands_of(call)) is_read[ref.id] = true;
  }
  Refs found;
  for (int id = 0; id < std::ssize(values); ++id) {
    if (is_read[id] && values[id].role == role) found.push_back({id});
  }
  return found;
}

void Model::prune() {
  std::vector<bool> is_needed(values.size());
  for (const Ref ref : outputs) is_needed[ref.id] = true;
  std::vector<Call> kept;
  for (Call& call : calls | std::views::reverse) {
    if (std::ranges::none_of(call.results, [&](Ref ref) { return is_needed[ref.id]; })) continue;
    for (const Ref ref : operands_of(call)) is_needed[ref.id] = true;
    kept.push_back(std::move(call));
  }
  calls.assign(kept.rbegin(), kept.rend());
}

const c10::FunctionSchema& schema_of(const Call& call) { return operator_of(call).schema(); }

std::vector<at::Tensor> execute(const Model& model, const Call& call, const std::function<at::Tensor(Ref)>& read) {
  const c10::OperatorHandle op = operator_of(call);
  c10::Stack stack;
  for (const c10::Argument& parameter : op.schema().arguments()) {
    const Argument argument = stack.size() < call.arguments.size() ? call.arguments[stack.size()] : Default{};
    stack.push_back(to_ivalue(model, argument, parameter, read));
    // The model's values are kept for later, so a call in place gets a copy.
    if (parameter.alias_info() != nullptr && parameter.alias_info()->isWrite()) {
      stack.back() = stack.back().toTensor().clone();
    }
  }
  IgnoreWarnings ignore;
  const c10::WarningUtils::WarningHandlerGuard guard(&ignore);
  op.callBoxed(stack);
  std::vector<at::Tensor> results;
  for (const c10::IValue& result : stack) {
    if (result.isTensorList()) {
      std::ranges::copy(result.toTensorVector(), std::back_inserter(results));
    } else {
      results.push_back(result.isTensor() ? result.toTensor() : at::scalar_to_tensor(result.toScalar()));
    }
  }
  return results;
}

std::string name_of(const Model& model, Ref ref) {
  const Value::Role role = model[ref].role;
  return fmt::format("{}_{}",
                     role == Value::Role::Input      ? "arg"
                     : role == Value::Role::Constant ? "constant"
                                                     : "t",
                     ref.id);
}

std::string listing(const Model& model) {
  std::string text;
  for (const Value::Role role : {Value::Role::Input, Value::Role::Constant}) {
    for (const Ref ref : model.leaves(role)) text += fmt::format("{}: {}\n", name_of(model, ref), type_of(model[ref]));
  }
  for (const Call& call : model.calls) {
    const auto arguments = call.arguments | std::views::transform([&](const Argument& a) { return text_of(model, a); });
    text += fmt::format("{} = aten.{}({})  # {}\n", names_of(model, call.results), call.target,
                        fmt::join(arguments, ", "), type_of(model[call.results.front()]));
  }
  return text + fmt::format("return {}\n", names_of(model, model.outputs));
}

}  // namespace itc::fuzz
