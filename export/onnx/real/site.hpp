#pragma once

#include <optional>
#include <vector>

#include "export/onnx/builder.hpp"
#include "export/onnx/real/batch_axis.hpp"
#include "export/onnx/real/dialect.hpp"
#include "ir/hir/graph.hpp"

namespace itc::onnx_export {

/// Whether a constant is read through its quantizer.
enum class Rounding : uint8_t { Own, None };

/// The ONNX values that stand for a graph's values.
class Values {
 public:
  Values(Builder& builder, Dialect& dialect, const hir::Graph& graph, BatchAxes batch_axes);

  void define(hir::ValueId id, Id value) { written_[id] = value; }
  /// A constant is written when it is first read.
  Id read(hir::ValueId id, Rounding rounding = Rounding::Own);
  /// The value, with a constant repeated for each sample along the axis.
  Id read_per_sample(hir::ValueId id, const std::optional<BatchAxis>& at, Rounding rounding = Rounding::Own);

  /// The value's quantizer if it is real and has one. Integers and booleans are exact.
  [[nodiscard]] const Quantizer* quantizer(hir::ValueId id) const;
  /// x clamped, and rounded as the value is.
  Id round_as(hir::ValueId id, Id x, const hir::Clamp& clamp = {});
  /// Marks x as made of the value's elements.
  Id carry_as(hir::ValueId id, Id x);

  /// The value's shape as a Reshape takes it.
  [[nodiscard]] Shape target_shape(hir::ValueId id) const;

  Builder& builder;
  Dialect& dialect;
  const hir::Graph& graph;
  const BatchAxes batch_axes;

 private:
  std::vector<Id> written_;
};

/// One node that is being written.
struct Site {
  Values& values;
  Builder& builder;
  const hir::Node& node;

  [[nodiscard]] const hir::Value& input(size_t position) const { return values.graph[node.inputs[position]]; }
  [[nodiscard]] const hir::Value& output() const { return values.graph[node.outputs[0]]; }
  [[nodiscard]] const std::optional<BatchAxis>& batch_axis() const { return values.batch_axes[node.outputs[0]]; }

  [[nodiscard]] Id read(size_t position) const { return values.read(node.inputs[position]); }
  /// An operand that broadcasts against the output.
  [[nodiscard]] Id read_broadcast(size_t position, Rounding rounding = Rounding::Own) const;

  /// Defines an output as y, clamped and rounded.
  void finish(Id y, size_t position = 0) const;
  /// The same for a y that is made of elements of the first input.
  void finish_moved(Id y) const;
};

}  // namespace itc::onnx_export
