#include "frontend/readers/onnx/operation.hpp"

#include <ATen/ATen.h>

#include "frontend/files/limits.hpp"

namespace itc::frontend::onnx_import {
namespace {

template <class Number>
std::vector<Number> elements(const at::Tensor& tensor) {
  checked_count(tensor.sizes(), kMaxItems);
  const Untraced in_full_precision;
  const at::Tensor dense = tensor.to(c10::CppTypeToScalarType<Number>()).contiguous();
  return {dense.const_data_ptr<Number>(), dense.const_data_ptr<Number>() + dense.numel()};
}

}  // namespace

void Operation::supported_if(bool holds, std::string_view what) const {
  if (!holds) throw UserError("{} with {} is not supported; docs/operators.md lists what is", node.op, what);
}

void Operation::valid_if(bool holds, std::string_view what) const {
  if (!holds) throw RunFailure("{} has a missing or wrong {}", node.op, what);
}

const at::Tensor& Operation::operator[](size_t input) const {
  valid_if(has(input), "input");
  return inputs[input].tensor;
}

const at::Tensor& Operation::constant(size_t input) const {
  if (is_constant(input)) return (*this)[input];
  throw UserError("input {} of {} depends on a value computed from the model's input, and has to be constant", input,
                  node.op);
}

Tensors Operation::all() const {
  Tensors tensors = {(*this)[0]};
  for (size_t i = 1; i < inputs.size(); ++i) tensors.push_back((*this)[i]);
  return tensors;
}

const Attribute& Operation::attribute(std::string_view name) const {
  valid_if(has(name), name);
  return attributes.find(name)->second;
}

int64_t Operation::integer(std::string_view name, std::optional<int64_t> otherwise) const {
  if (!has(name) && otherwise) return *otherwise;
  valid_if(attribute(name).integers.size() == 1, name);
  return attribute(name).integers[0];
}

double Operation::real(std::string_view name, double otherwise) const {
  valid_if(!has(name) || attribute(name).reals.size() == 1, name);
  return has(name) ? attribute(name).reals[0] : otherwise;
}

std::string Operation::text(std::string_view name, std::string_view otherwise) const {
  return has(name) && !attribute(name).texts.empty() ? attribute(name).texts[0] : std::string(otherwise);
}

Shape Operation::integers(std::string_view name, size_t input) const {
  return has(name) ? attribute(name).integers : has(input) ? elements<int64_t>(constant(input)) : Shape();
}

std::vector<double> Operation::reals(std::string_view name, size_t input) const {
  return has(name) ? attribute(name).reals : has(input) ? elements<double>(constant(input)) : std::vector<double>();
}

int64_t Operation::axis(int64_t otherwise) const {
  return c10::maybe_wrap_dim(integer("axis", otherwise), (*this)[0].dim());
}

Shape pads_for_aten(const Shape& before, const Shape& after) {
  Shape pairs;
  for (size_t i = before.size(); i-- > 0;) pairs.insert(pairs.end(), {before[i], after[i]});
  return pairs;
}

at::Tensor along(const at::Tensor& values, int64_t axis, const at::Tensor& x) {
  Shape shape(x.dim(), 1);
  shape.at(axis) = -1;
  return values.reshape(shape);
}

}  // namespace itc::frontend::onnx_import
