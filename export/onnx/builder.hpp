#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

#include "ir/shape.hpp"

namespace itc::onnx_export {

/// A value of the ONNX graph: a position in Model::names.
using Id = int32_t;
inline constexpr Id kOmitted = -1;

/// A fixed size, or the name of one that is known only at run time.
using Dimension = std::variant<int64_t, std::string>;

struct Port {
  Id value = 0;
  at::ScalarType type = at::kFloat;
  std::vector<Dimension> shape;
};

struct Graph;

struct Attribute {
  std::string_view name;
  std::variant<int64_t, float, std::string_view, Shape, at::ScalarType, std::shared_ptr<Graph>> value;
};

struct Node {
  std::string_view op;
  std::vector<Id> inputs;
  std::vector<Id> outputs;
  std::vector<Attribute> attributes;
};

struct Graph {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Node> nodes;
};

/// An ONNX model as plain data. Operators are spelled as in opset 13, or in the later one that introduced them.
struct Model {
  int opset = 13;
  Graph graph;
  std::vector<std::string> names;  ///< Wishes: the file makes them unique, and the ports' names win.
  std::vector<std::pair<Id, at::Tensor>> constants;
  std::vector<std::pair<std::string, std::string>> metadata;
};

[[nodiscard]] inline std::vector<Dimension> fixed(const Shape& shape) { return {shape.begin(), shape.end()}; }

/// Appends nodes to a model.
class Builder {
 public:
  /// Values made from now on have names that start with this one.
  void enter_layer(std::string name) { layer_ = std::move(name); }
  void need_opset(int version) { model_.opset = std::max(model_.opset, version); }

  Id input(std::string name, at::ScalarType type, std::vector<Dimension> shape);
  void output(std::string name, Port port);

  /// Equal constants are stored once.
  Id constant(const at::Tensor& tensor, std::string_view role = "constant");
  Id scalar(double value, at::ScalarType type = at::kFloat);
  Id list(const Shape& values);

  Id add(std::string_view op, std::vector<Id> inputs, std::vector<Attribute> attributes = {});
  std::vector<Id> add_with_outputs(int count, std::string_view op, std::vector<Id> inputs,
                                   std::vector<Attribute> attributes = {});

  Id cast(Id x, at::ScalarType type) { return add("Cast", {x}, {{"to", type}}); }
  Id reshape(Id x, const Shape& shape) { return add("Reshape", {x, list(shape)}); }
  Id slice(Id x, int64_t axis, int64_t start, int64_t count, int64_t step = 1);
  Id pad(Id x, Shape before, const Shape& after, Id value);
  /// As many rows of x as the int64 [1] `count` says.
  Id first_rows(Id x, Id count) { return add("Slice", {x, list({0}), count, list({0})}); }

  /// The graph of the inputs, nodes and outputs that `fill` adds. It may read every value made so far.
  std::shared_ptr<Graph> subgraph(const std::function<void()>& fill);

  [[nodiscard]] Model& model() { return model_; }

 private:
  Id new_value(std::string_view role);

  Model model_;
  std::string layer_;
  std::vector<bool> can_be_output_;  ///< Written by a node, and no output yet.
  std::unordered_multimap<size_t, size_t> constants_by_hash_;
};

}  // namespace itc::onnx_export
