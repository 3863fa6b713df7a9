#pragma once

// Short sequences of nodes that the real-valued and the integer model both use.

#include <string_view>

#include "export/onnx/builder.hpp"

namespace itc::onnx_export {

/// x, whose number of rows depends on the data, followed by as many rows of `filler` as give it the shape.
Id fill_rows(Builder& builder, Id x, const Shape& shape, Id filler);

/// The number of rows of x, as int64 [1].
Id count_rows(Builder& builder, Id x);

/// Replaces an axis by two, [first.size()][taps], where element [o][t] is x[first[o] + t * dilation].
Id gather_windows(Builder& builder, Id x, int64_t axis, const at::Tensor& first, int64_t taps, int64_t dilation = 1);

/// Compares for the Relation of either IR.
template <class Relation>
Id compare(Builder& builder, Relation relation, Id a, Id b) {
  const std::string_view op = relation == Relation::Less          ? "Less"
                              : relation == Relation::LessOrEqual ? "LessOrEqual"
                                                                  : "Equal";
  const Id holds = builder.add(op, {a, b});
  return relation == Relation::NotEqual ? builder.add("Not", {holds}) : holds;
}

}  // namespace itc::onnx_export
