#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <span>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "ir/hir/graph.hpp"
#include "ir/lir/program.hpp"
#include "lowering/lower/layout.hpp"
#include "scaling/fixed_point.hpp"

namespace itc::lowering {

/// The integers of a value: a view of a tensor, which is copied only when a reader needs another order.
struct Operand {
  lir::TensorId tensor = 0;
  Layout layout;
};

/// Grows a program, one HIR node at a time. Constants are converted and reordered here and now, not at run time.
class Builder {
 public:
  explicit Builder(const hir::Graph& graph);

  /// The calls that follow are about this node.
  void begin(const hir::Node& node);
  [[nodiscard]] const hir::Value& input_value(size_t index) const { return graph_[node_->inputs[index]]; }
  [[nodiscard]] const hir::Value& output_value(size_t index = 0) const { return graph_[node_->outputs[index]]; }
  [[nodiscard]] size_t input_count() const { return node_->inputs.size(); }
  [[nodiscard]] Operand input(size_t index) { return operand(node_->inputs[index]); }
  /// The quantizer of the first output, narrowed to the node's clamp.
  [[nodiscard]] Quantizer target() const;
  /// Gives an output its integers, which are converted to its quantizer if they have another.
  void define(const Operand& result, size_t index = 0);
  /// The only node that reads the first output, if no clamp comes between them.
  [[nodiscard]] const hir::Node* only_reader() const;
  [[nodiscard]] const std::string& layer() const { return layer_; }

  [[nodiscard]] Operand operand(hir::ValueId id);
  [[nodiscard]] Quantizer quantizer(const Operand& x) const { return program.tensors[x.tensor].quantizer; }
  [[nodiscard]] bool is_constant(const Operand& x) const { return program.tensors[x.tensor].is_constant(); }

  /// A tensor that nothing writes yet.
  Operand add_tensor(const std::string& name, const Quantizer& quantizer, Layout layout);
  /// Equal constants are stored once.
  Operand add_constant(std::string_view role, const at::Tensor& integers, const Quantizer& quantizer);
  /// Appends a node that writes one new tensor.
  Operand emit(lir::Op op, std::vector<lir::TensorId> inputs, const Quantizer& quantizer, Layout layout);
  /// Gives the last node one more output.
  Operand emit_output(const Quantizer& quantizer, Layout layout);

  /// Whether x is a whole tensor with its axes in this order.
  [[nodiscard]] bool is_arranged(const Operand& x, const Shape& order) const;
  /// x as a whole tensor with its axes in this order; without one, in the model's.
  [[nodiscard]] Operand arranged(const Operand& x, const Shape& order);
  [[nodiscard]] Operand arranged(const Operand& x) { return arranged(x, model_order(x.layout.rank())); }
  /// x as a view that covers its whole tensor, in any order.
  [[nodiscard]] Operand packed(const Operand& x);
  /// The same reals with the scale, zero point and type of `to`, and within its range.
  [[nodiscard]] Operand converted(const Operand& x, const Quantizer& to);
  /// Applies one line to each position along an axis of x, which covers its whole tensor.
  [[nodiscard]] Operand rescaled(const Operand& x, const lir::Axis& axis, std::span<const Line> lines, Quantizer to);

  lir::Program program;
  std::map<hir::ValueId, Operand> operands;

 private:
  [[nodiscard]] bool is_whole(const Operand& x, const Runs& walk) const;
  Operand copied(const Operand& x, const Runs& walk, Layout result);

  const hir::Graph& graph_;
  hir::Edges edges_;
  const hir::Node* node_ = nullptr;
  std::string layer_ = "output";
  std::unordered_map<std::string, int> name_uses_;
  std::unordered_multimap<size_t, lir::TensorId> constants_by_hash_;
  std::map<std::tuple<lir::TensorId, int64_t, Runs>, lir::TensorId> copies_;
  std::multimap<lir::TensorId, std::pair<Quantizer, lir::TensorId>> conversions_;
};

/// Whether the same integer means the same real in both, in the same type.
[[nodiscard]] bool same_grid(const Quantizer& a, const Quantizer& b);

/// An integer result that is known to lie from `low` to `high` says so, which lets tables read it. Others stay.
[[nodiscard]] Quantizer within(Quantizer quantizer, double low, double high);

/// One factor from an accumulator of at most `bound` to the output.
[[nodiscard]] FixedPoint fit_factor(double factor, double bound, const Quantizer& output);

template <class Element>
[[nodiscard]] std::vector<Element> to_vector(const at::Tensor& tensor) {
  const at::Tensor dense = tensor.to(c10::CppTypeToScalarType<Element>::value).contiguous();
  return {dense.const_data_ptr<Element>(), dense.const_data_ptr<Element>() + dense.numel()};
}

}  // namespace itc::lowering
