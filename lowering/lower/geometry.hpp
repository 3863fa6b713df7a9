#pragma once

// Brings operands into the forms that LIR operators read, with as few copies as their layouts allow.

#include <ATen/core/Tensor.h>

#include <array>
#include <optional>
#include <vector>

#include "ir/hir/ops.hpp"
#include "lowering/lower/builder.hpp"

namespace itc::lowering {

/// The order of NHWC, for an image or a line.
[[nodiscard]] Shape channels_last_order(int64_t rank);

/// The rows and the columns of a window. A line is one row.
[[nodiscard]] std::array<lir::Window, 2> windows_of(const hir::Window& window, const Shape& kernel, const Shape& input,
                                                    const Shape& output);

/// A whole tensor in which some axes lie together.
struct AlongAxes {
  Operand x;
  Shape order;
  lir::Axis axis;
};
[[nodiscard]] AlongAxes along_axes(Builder& builder, const Operand& x, const Shape& axes);

/// A whole tensor as a matrix whose columns are its last axes, in whichever order they are stored.
struct Matrix {
  Operand x;
  int64_t rows = 1;
  int64_t columns = 1;
  at::Tensor column_order;  ///< The model's index of each stored column; undefined if they agree.

  /// Reorders the last axis of a tensor that has one entry per column.
  [[nodiscard]] at::Tensor in_stored_order(const at::Tensor& per_column) const;
};
[[nodiscard]] Matrix as_matrix(Builder& builder, const Operand& x, int64_t column_axes);

/// Operands that are read together, element by element.
struct Zipped {
  std::vector<lir::TensorId> tensors;
  Loops loops;
};
/// Broadcasts the operands to `shape` and follows the memory of the one that it suits best.
[[nodiscard]] Zipped zip(Builder& builder, std::vector<Operand> operands, const Shape& shape);

}  // namespace itc::lowering
