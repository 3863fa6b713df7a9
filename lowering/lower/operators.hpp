#pragma once

// One function per HIR operator, each of which defines the outputs of the builder's current node.

#include "ir/hir/ops.hpp"
#include "lowering/lower/builder.hpp"

namespace itc::lowering {

// products.cpp
void lower_op(Builder& builder, const hir::Conv& op);
void lower_op(Builder& builder, const hir::Linear& op);
void lower_op(Builder& builder, const hir::MatMul& op);
void lower_op(Builder& builder, const hir::Recurrent& op);

// elementwise.cpp
void lower_op(Builder& builder, const hir::Affine& op);
/// For an x whose positions along the Affine's axis each have a quantizer of their own.
void lower_op(Builder& builder, const hir::Affine& op, const Operand& x, std::span<const Quantizer> quantizers);
void lower_op(Builder& builder, const hir::Binary& op);
void lower_op(Builder& builder, const hir::Compare& op);
void lower_op(Builder& builder, const hir::Where& op);
void lower_op(Builder& builder, const hir::Cast& op);
void lower_op(Builder& builder, const hir::Requantize& op);

// tables.cpp
void lower_op(Builder& builder, const hir::Unary& op);

// reductions.cpp
void lower_op(Builder& builder, const hir::Pool& op);
void lower_op(Builder& builder, const hir::Resample& op);
void lower_op(Builder& builder, const hir::Reduce& op);
void lower_op(Builder& builder, const hir::Softmax& op);
void lower_op(Builder& builder, const hir::Normalize& op);

// movement.cpp
void lower_op(Builder& builder, const hir::Gather& op);
void lower_op(Builder& builder, const hir::Reshape& op);
void lower_op(Builder& builder, const hir::Permute& op);
void lower_op(Builder& builder, const hir::Expand& op);
void lower_op(Builder& builder, const hir::Slice& op);
void lower_op(Builder& builder, const hir::Concat& op);
void lower_op(Builder& builder, const hir::Pad& op);
void lower_op(Builder& builder, const hir::Compact& op);
void lower_op(Builder& builder, const hir::Unique& op);

}  // namespace itc::lowering
