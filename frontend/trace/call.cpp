#include "frontend/trace/call.hpp"

#include <ATen/core/dispatch/Dispatcher.h>

#include "frontend/files/limits.hpp"

namespace itc::frontend {
namespace {

std::string plain_name(std::string name) {
  if (name.starts_with("aten::")) name.erase(0, 6);
  if (name.starts_with("__i") && name != "__invert__") return name.erase(2, 1);
  if (name.ends_with('_') && !name.ends_with("__")) name.pop_back();
  return name;
}

void collect_tensors(const c10::IValue& value, std::vector<at::Tensor>& tensors, int depth) {
  if (depth > kMaxNesting || std::ssize(tensors) > kMaxItems) throw UserError("a value is nested too deeply");
  const auto collect = [&](const c10::IValue& item) { collect_tensors(item, tensors, depth + 1); };
  if (value.isTensor()) {
    tensors.push_back(value.toTensor());
  } else if (value.isNone() && depth > 0) {
    tensors.emplace_back();
  } else if (value.isList()) {
    std::ranges::for_each(value.toListRef(), collect);
  } else if (value.isTuple()) {
    std::ranges::for_each(value.toTupleRef().elements(), collect);
  } else if (value.isGenericDict()) {
    for (const auto& entry : value.toGenericDict()) collect(entry.value());
  }
}

}  // namespace

std::vector<at::Tensor> tensors_in(const c10::IValue& value) {
  std::vector<at::Tensor> tensors;
  collect_tensors(value, tensors, 0);
  return tensors;
}

Call::Call(const c10::OperatorHandle& op, std::vector<c10::IValue> arguments)
    : arguments(std::move(arguments)), op_(op), name_(plain_name(op.schema().name())) {}

std::optional<size_t> Call::position_of(std::string_view name) const {
  return op_.schema().argumentIndexWithName(name);
}

const c10::IValue* Call::find(std::string_view name) const {
  const std::optional<size_t> position = position_of(name);
  if (!position) return nullptr;
  const c10::IValue& argument = arguments[*position];
  return argument.isNone() || (argument.isTensor() && !argument.toTensor().defined()) ? nullptr : &argument;
}

void Call::set(std::string_view name, c10::IValue value) {
  if (const std::optional<size_t> position = position_of(name)) arguments[*position] = std::move(value);
}

Value Call::operator[](size_t position) const {
  if (arguments.at(position).isScalar()) return Value(arguments[position].toScalar());
  return operands[position].empty() ? Value() : operands[position].front();
}

Value Call::value(std::string_view name) const { return has(name) ? (*this)[*position_of(name)] : Value(); }

Values Call::values(std::string_view name) const { return has(name) ? operands[*position_of(name)] : Values(); }

at::Scalar Call::scalar(std::string_view name, const at::Scalar& otherwise) const {
  const c10::IValue* argument = find(name);
  if (argument == nullptr) return otherwise;
  return argument->isTensor() ? value(name).constant(std::string(name).c_str()).item() : argument->toScalar();
}

int64_t Call::integer(std::string_view name, int64_t otherwise) const { return scalar(name, otherwise).toLong(); }

double Call::real(std::string_view name, double otherwise) const { return scalar(name, otherwise).toDouble(); }

std::string Call::text(std::string_view name) const {
  const c10::IValue* argument = find(name);
  return argument != nullptr && argument->isString() ? argument->toStringRef() : "";
}

Shape Call::integers(std::string_view name) const {
  const c10::IValue* argument = find(name);
  if (argument == nullptr || argument->isString()) return {};
  if (!argument->isList()) return {argument->toInt()};
  Shape list;
  for (const c10::IValue& item : argument->toListRef()) list.push_back(item.toInt());
  return list;
}

Shape Call::per_axis(std::string_view name, int64_t axes, int64_t otherwise) const {
  Shape list = integers(name);
  list.resize(axes, list.empty() ? otherwise : list.front());
  return list;
}

std::vector<c10::IValue> Call::run() const {
  std::vector<c10::IValue> stack = arguments;
  op_.callBoxed(stack);
  return stack;
}

at::Tensor Call::run_with(const std::vector<std::pair<std::string_view, c10::IValue>>& changes) const {
  Call changed(op_, arguments);
  for (const c10::Argument& formal : op_.schema().arguments()) {
    if (formal.is_out()) throw Unsupported("it cannot be given an out tensor");
  }
  for (const auto& [name, value] : changes) changed.set(name, value);
  return changed.run().front().toTensor();
}

}  // namespace itc::frontend
