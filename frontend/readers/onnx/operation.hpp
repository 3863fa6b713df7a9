#pragma once

// ONNX operators are spelled as calls of ATen, which the tracer turns into HIR as it does for PyTorch's files.

#include <functional>
#include <string_view>

#include "frontend/readers/onnx/file.hpp"

namespace itc::frontend::onnx_import {

using Data = std::vector<Datum>;

/// One node as it runs. Whatever it lacks or has wrong is a UserError.
class Operation {
 public:
  [[nodiscard]] bool has(size_t input) const { return input < inputs.size() && inputs[input].tensor.defined(); }
  [[nodiscard]] const at::Tensor& operator[](size_t input) const;
  /// Undefined if the input is left out.
  [[nodiscard]] at::Tensor optional(size_t input) const { return has(input) ? inputs[input].tensor : at::Tensor(); }
  [[nodiscard]] bool is_constant(size_t input) const { return !tracer.depends_on_input((*this)[input]); }
  /// An input that must not depend on the model's.
  [[nodiscard]] const at::Tensor& constant(size_t input) const;
  [[nodiscard]] Tensors all() const;

  [[nodiscard]] bool has(std::string_view name) const { return attributes.contains(name); }
  [[nodiscard]] const Attribute& attribute(std::string_view name) const;
  [[nodiscard]] int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {}) const;
  [[nodiscard]] bool flag(std::string_view name, bool otherwise = false) const { return integer(name, otherwise) != 0; }
  [[nodiscard]] double real(std::string_view name, double otherwise) const;
  [[nodiscard]] std::string text(std::string_view name, std::string_view otherwise) const;
  /// An attribute that later opsets have made an input. Empty if it is neither.
  [[nodiscard]] Shape integers(std::string_view name, size_t input = -1) const;
  [[nodiscard]] std::vector<double> reals(std::string_view name, size_t input = -1) const;
  /// The attribute "axis" as an axis of the first input, counted from the front.
  [[nodiscard]] int64_t axis(int64_t otherwise) const;

  /// Throws UserError unless `holds`. `what` is the variant of the operator that is not supported.
  void supported_if(bool holds, std::string_view what) const;
  /// Throws UserError unless `holds`, which the specification demands.
  void valid_if(bool holds, std::string_view what) const;

  Tracer& tracer;
  const Node& node;
  const Attributes& attributes;
  int64_t opset;
  Data inputs;
};

struct Spelling {
  /// `run` returns a tensor, a Datum, or a vector of either.
  template <class Run>
  Spelling(std::string_view names, Run run)
      : names(names), run([run](const Operation& op) { return as_data(run(op)); }) {}

  std::string_view names;  ///< Separated by spaces.
  std::function<Data(const Operation&)> run;

 private:
  static Data as_data(Datum datum) { return {std::move(datum)}; }
  static Data as_data(Data data) { return data; }
  static Data as_data(const Tensors& tensors) { return {tensors.begin(), tensors.end()}; }
};

using Spellings = std::vector<Spelling>;

// The table's parts, one to a file.
[[nodiscard]] Spellings elementwise_spellings();
[[nodiscard]] Spellings layer_spellings();
[[nodiscard]] Spellings movement_spellings();
[[nodiscard]] Spellings quantizer_spellings();
[[nodiscard]] Spellings sequence_spellings();
[[nodiscard]] Spellings window_spellings();

/// ONNX lists all fronts and then all backs, and ATen a pair for each axis from the last.
[[nodiscard]] Shape pads_for_aten(const Shape& before, const Shape& after);
/// A 1-D tensor shaped to broadcast along one axis of x.
[[nodiscard]] at::Tensor along(const at::Tensor& values, int64_t axis, const at::Tensor& x);

}  // namespace itc::frontend::onnx_import
