#pragma once

// Moving elements about. Axes may count from the end, and a step that would change nothing adds no node.

#include <optional>

#include "frontend/trace/value.hpp"

namespace itc::frontend {

[[nodiscard]] Value reshape(const Value& x, const Shape& shape);
[[nodiscard]] Value flatten(const Value& x);
[[nodiscard]] Value unsqueeze(const Value& x, int64_t axis);
[[nodiscard]] Value squeeze(const Value& x, int64_t axis);
[[nodiscard]] Value permute(const Value& x, Shape order);
[[nodiscard]] Value transpose(const Value& x, int64_t first, int64_t second);
[[nodiscard]] Value move_axis(const Value& x, int64_t from, int64_t to);
[[nodiscard]] Value expand(const Value& x, const Shape& shape);
[[nodiscard]] Value slice(const Value& x, int64_t axis, int64_t start, int64_t count, int64_t step = 1);
[[nodiscard]] Value concat(Values parts, int64_t axis);

/// x with `part` in place of its positions from `start` along the axis.
[[nodiscard]] Value splice(const Value& x, int64_t axis, int64_t start, const Value& part);

/// The given positions along an axis: slices if they form a few runs, else a gather.
[[nodiscard]] Value pick(const Value& x, int64_t axis, const at::Tensor& positions);

/// For each of the constant `positions`, that element of the flattened x.
[[nodiscard]] Value take(const Value& x, const at::Tensor& positions);

/// x with the elements of `part` at the constant `positions` of the flattened x.
[[nodiscard]] Value put(const Value& x, const at::Tensor& positions, const Value& part);

/// 0, 1, 2... in the given shape.
[[nodiscard]] at::Tensor numbered(const Shape& shape);

}  // namespace itc::frontend
