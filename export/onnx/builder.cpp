#include "export/onnx/builder.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

namespace itc::onnx_export {
namespace {

std::string_view bytes_of(const at::Tensor& dense) {
  return {static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()};
}

}  // namespace

Id Builder::new_value(std::string_view role) {
  model_.names.push_back(layer_.empty() ? std::string(role) : fmt::format("{}/{}", layer_, role));
  can_be_output_.push_back(false);
  return static_cast<Id>(model_.names.size() - 1);
}

Id Builder::input(std::string name, at::ScalarType type, std::vector<Dimension> shape) {
  const Id value = new_value("");
  model_.names[value] = std::move(name);
  model_.graph.inputs.push_back({value, type, std::move(shape)});
  return value;
}

void Builder::output(std::string name, Port port) {
  if (!can_be_output_[port.value]) port.value = add("Identity", {port.value});
  can_be_output_[port.value] = false;
  model_.names[port.value] = std::move(name);
  model_.graph.outputs.push_back(std::move(port));
}

Id Builder::constant(const at::Tensor& tensor, std::string_view role) {
  at::Tensor dense = tensor.contiguous();
  const size_t hash = std::hash<std::string_view>{}(bytes_of(dense));
  for (auto [match, end] = constants_by_hash_.equal_range(hash); match != end; ++match) {
    const auto& [value, known] = model_.constants[match->second];
    if (known.dtype() == dense.dtype() && known.sizes() == dense.sizes() && bytes_of(known) == bytes_of(dense)) {
      return value;
    }
  }
  constants_by_hash_.emplace(hash, model_.constants.size());
  return model_.constants.emplace_back(new_value(role), std::move(dense)).first;
}

Id Builder::scalar(double value, at::ScalarType type) {
  return constant(at::scalar_tensor(value, at::kDouble).to(type));
}

Id Builder::list(const Shape& values) { return constant(at::tensor(values, at::kLong)); }

Id Builder::add(std::string_view op, std::vector<Id> inputs, std::vector<Attribute> attributes) {
  return add_with_outputs(1, op, std::move(inputs), std::move(attributes)).front();
}

std::vector<Id> Builder::add_with_outputs(int count, std::string_view op, std::vector<Id> inputs,
                                          std::vector<Attribute> attributes) {
  std::vector<Id> outputs(count);
  for (Id& output : outputs) {
    output = new_value(op);
    can_be_output_[output] = true;
  }
  model_.graph.nodes.push_back({op, std::move(inputs), outputs, std::move(attributes)});
  return outputs;
}

Id Builder::slice(Id x, int64_t axis, int64_t start, int64_t count, int64_t step) {
  return add("Slice", {x, list({start}), list({start + (count - 1) * step + 1}), list({axis}), list({step})});
}

Id Builder::pad(Id x, Shape before, const Shape& after, Id value) {
  before.insert(before.end(), after.begin(), after.end());
  return add("Pad", {x, list(before), value});
}

std::shared_ptr<Graph> Builder::subgraph(const std::function<void()>& fill) {
  Graph outer = std::exchange(model_.graph, {});
  fill();
  return std::make_shared<Graph>(std::exchange(model_.graph, std::move(outer)));
}

}  // namespace itc::onnx_export
