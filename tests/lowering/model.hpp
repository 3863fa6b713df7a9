#pragma once

// Small graphs for tests, with a plain min-max calibration that owes nothing to quant/.

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "ir/hir/evaluate.hpp"
#include "ir/hir/graph.hpp"
#include "ir/lir/program.hpp"

namespace itc::test {

using hir::Function;
using hir::ValueId;

struct Precision {
  std::vector<int> bits{8};  ///< Values take these in turn.
  int weight_bits = 8;
  bool symmetric = false;
  bool power_of_two = false;
  bool views_share = true;  ///< What only moves data keeps its input's quantizer.
};

class Model {
 public:
  static constexpr int64_t kSamples = 4;

  Model();

  /// `values` has a leading axis of kSamples.
  ValueId input(const at::Tensor& values);
  ValueId normal(Shape shape);
  ValueId uniform(Shape shape, double low, double high);
  ValueId integers(Shape shape, int64_t low, int64_t high);
  ValueId booleans(Shape shape);

  ValueId add(hir::Op op, std::vector<ValueId> inputs) { return graph.add(std::move(op), std::move(inputs), 0); }
  ValueId constant(const at::Tensor& tensor) { return graph.add_constant(tensor); }
  ValueId scalar(double value, at::ScalarType type = at::kFloat);
  ValueId conv(ValueId x, int64_t channels, int64_t kernel, int64_t pad = 0, int64_t groups = 1, int64_t stride = 1);
  ValueId linear(ValueId x, int64_t features);
  /// Random gains of both signs, and shifts.
  ValueId batch_norm(ValueId x, int64_t axis = 1);
  ValueId pool(ValueId x, hir::Pool::Kind kind, int64_t kernel, int64_t stride, int64_t pad = 0);
  ValueId normalize(ValueId x, int64_t axes, bool centered);
  ValueId unary(Function function, ValueId x, double p = 0, double q = 0);
  ValueId relu(ValueId x);
  ValueId binary(Function function, ValueId a, ValueId b) { return add(hir::Binary{function}, {a, b}); }
  ValueId with_scalar(Function function, ValueId a, double b) { return binary(function, a, scalar(b)); }
  ValueId reduce(hir::Reduce::Kind kind, ValueId x, Shape axes) { return add(hir::Reduce{kind, std::move(axes)}, {x}); }
  ValueId reshape(ValueId x, Shape shape) { return add(hir::Reshape{std::move(shape)}, {x}); }
  ValueId permute(ValueId x, Shape order) { return add(hir::Permute{std::move(order)}, {x}); }
  void output(ValueId value) { graph.outputs.push_back({value}); }

  /// The operator of the newest node.
  template <class Kind>
  Kind& last() {
    return *graph.nodes.back().as<Kind>();
  }

  /// A tidy copy with a quantizer on each value and a grid on all weights.
  [[nodiscard]] hir::Graph quantized(const Precision& precision = {}) const;
  /// One sample in the form that the program takes.
  [[nodiscard]] std::vector<lir::Bytes> stored_sample(const lir::Program& program, int64_t index) const;

  hir::Graph graph;
  hir::Tensors samples;
};

[[nodiscard]] hir::Weights random_weights(const Shape& shape);
void put_on_grid(hir::Weights& weights, int bits, bool power_of_two = false);

/// How many nodes of a graph or a program have this operator.
template <class Kind>
[[nodiscard]] int64_t count_of(const auto& model) {
  return std::ranges::count_if(model.nodes, [](const auto& node) { return std::holds_alternative<Kind>(node.op); });
}

/// The operators of a graph or a program in order, such as "Conv Pool".
[[nodiscard]] std::string operators_of(const auto& model) {
  std::string text;
  for (const auto& node : model.nodes) text += (text.empty() ? "" : " ") + std::string(name_of(node.op));
  return text;
}

}  // namespace itc::test
