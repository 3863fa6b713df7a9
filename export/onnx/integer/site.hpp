#pragma once

#include <vector>

#include "export/onnx/integer/term.hpp"
#include "ir/lir/program.hpp"

namespace itc::onnx_export {

/// One node of an integer program that is being written.
struct IntegerSite {
  Builder& builder;
  const lir::Program& program;
  std::vector<Term>& terms;  ///< One per tensor, in whatever shape and type its writer left it.
  const lir::Node& node;

  [[nodiscard]] const lir::Tensor& input(size_t position) const { return program.tensors[node.inputs[position]]; }
  [[nodiscard]] int64_t zero_point(size_t position) const { return input(position).quantizer.zero_point; }
  [[nodiscard]] const Quantizer& output_quantizer() const { return program.tensors[node.outputs[0]].quantizer; }
  [[nodiscard]] Bounds limits() const { return {output_quantizer().min, output_quantizer().max}; }

  /// A whole input, in this shape.
  [[nodiscard]] Term read(size_t position, const Shape& shape) const;
  [[nodiscard]] Term read(size_t position, const lir::Axis& axis) const {
    return read(position, Shape{axis.outer, axis.length, axis.inner});
  }
  /// A viewed input. The axes that it broadcasts along have a size of 1.
  [[nodiscard]] Term read(size_t position, const Shape& shape, const lir::View& view) const;
  /// A constant input, 1-D.
  [[nodiscard]] at::Tensor elements(size_t position) const;

  /// clamp(round_shift(product, shift) + zy)
  [[nodiscard]] Term requantize(const Term& product, int shift) const;
  /// clamp((sum + offset) >> shift)
  [[nodiscard]] Term shift_down(const Term& sum, int64_t offset, int shift) const;

  void finish(const Term& y, size_t position = 0) const;
};

template <class Integer>
[[nodiscard]] std::vector<int64_t> widened(const std::vector<Integer>& values) {
  return {values.begin(), values.end()};
}

}  // namespace itc::onnx_export
