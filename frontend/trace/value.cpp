#include "frontend/trace/value.hpp"

#include <ATen/ATen.h>

#include <utility>

#include "frontend/trace/lengths.hpp"
#include "ir/error.hpp"
#include "ir/hir/evaluate.hpp"

namespace itc::frontend {
namespace {

thread_local Builder* current_builder = nullptr;

bool keeps_grid(const hir::Op& op) {
  return std::holds_alternative<hir::Reshape>(op) || std::holds_alternative<hir::Permute>(op) ||
         std::holds_alternative<hir::Slice>(op);
}

}  // namespace

Value::Value(const at::Tensor& constant)
    : example(constant.defined() ? constant.to(hir::value_type(constant.scalar_type())) : constant) {}

Value::Value(double constant) : Value(at::Scalar(constant)) {}

Value::Value(const at::Scalar& constant) : Value(at::scalar_tensor(constant, constant.type())) {}

const at::Tensor& Value::constant(const char* role) const {
  if (!is_constant()) throw Unsupported(fmt::format("its {} must not depend on the input", role));
  return example;
}

Builder::Builder() : outer_(std::exchange(current_builder, this)) {}

Builder::~Builder() { current_builder = outer_; }

Builder& Builder::current() { return *current_builder; }

hir::ValueId Builder::id_of(const Value& value) {
  if (!value.is_constant()) return value.id;
  const at::Tensor& tensor = value.example;
  const auto [known, is_new] =
      constants_.try_emplace({tensor.const_data_ptr(), value.type(), value.shape(), tensor.strides().vec()});
  if (is_new) known->second = graph.add_constant(tensor);
  return known->second;
}

Values Builder::add(const hir::Op& op, const Values& operands) {
  hir::Tensors examples;
  for (const Value& operand : operands) examples.push_back(operand.example.unsqueeze(0));
  Values results;
  for (const at::Tensor& result : hir::evaluate(op, examples)) results.emplace_back(result[0]);

  if (std::ranges::all_of(operands, &Value::is_constant)) {
    if (const auto& grid = operands[0].grid; grid && keeps_grid(op)) {
      const at::Tensor scales = hir::evaluate(op, {grid->scales.unsqueeze(0)})[0][0];
      results[0].grid = std::make_shared<TrainedGrid>(TrainedGrid{scales, grid->min, grid->max});
    }
    return results;
  }
  // The examples have given the shapes already, which saves Graph::add_node's own run.
  hir::Node node{.op = op, .layer = layer};
  for (const Value& operand : operands) node.inputs.push_back(id_of(operand));
  for (Value& result : results) {
    result.id = static_cast<hir::ValueId>(graph.values.size());
    graph.values.push_back({.type = result.type(), .shape = result.shape()});
    node.outputs.push_back(result.id);
  }
  graph.nodes.push_back(std::move(node));
  return results;
}

Values emit_all(const hir::Op& op, const Values& operands) {
  const bool has_length = std::ranges::any_of(operands, [](const Value& operand) { return operand.length != nullptr; });
  return has_length ? emit_with_lengths(op, operands) : Builder::current().add(op, operands);
}

Value emit(const hir::Op& op, const Values& operands) { return emit_all(op, operands).front(); }

}  // namespace itc::frontend
