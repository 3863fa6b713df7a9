#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/hir/graph.hpp"

namespace itc::onnx_export {

/// Where a value holds its samples when the model runs on several: that axis is then [outer][samples][the rest of it].
struct BatchAxis {
  int64_t axis = 0;
  int64_t outer = 1;

  /// How many elements of a tensor of this shape are outside the samples.
  [[nodiscard]] int64_t count_before(const Shape& shape) const {
    return element_count(std::span(shape).first(axis)) * outer;
  }
  bool operator==(const BatchAxis&) const = default;
};

/// One entry per value; none for constants.
using BatchAxes = std::vector<std::optional<BatchAxis>>;

/// Follows axis 0 of the inputs through a tidy graph. No value has an entry unless that axis has a size of 1 and no
/// operator works along it.
[[nodiscard]] BatchAxes find_batch_axes(const hir::Graph& graph);

}  // namespace itc::onnx_export
