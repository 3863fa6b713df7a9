#pragma once

// Where the elements of a value lie in a flat tensor. An axis may be several nested runs, so that nearly every reshape
// is free: the 12 features of a flattened NHWC image of 3 channels are the runs {3, stride 1} and {4, stride 3}.

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/lir/ops.hpp"
#include "ir/shape.hpp"

namespace itc::lowering {

struct Run {
  int64_t size = 1;
  int64_t stride = 0;
  auto operator<=>(const Run&) const = default;
};

/// Outermost first. No run has a size of 1, and no two neighbours could be one.
using Runs = std::vector<Run>;

/// Adds an innermost run.
void append(Runs& runs, Run run);

struct Layout {
  int64_t offset = 0;
  std::vector<Runs> axes;

  [[nodiscard]] int64_t rank() const { return std::ssize(axes); }
  [[nodiscard]] Shape shape() const;
  /// Whether each axis is at most one run, as a View needs.
  [[nodiscard]] bool is_plain() const;
  [[nodiscard]] bool broadcasts() const;
  [[nodiscard]] lir::View view() const;
  /// The runs that visit the elements in row-major order.
  [[nodiscard]] Runs walk() const;
  /// The axes from the outermost in memory to the innermost. Those that memory says nothing about keep their places.
  [[nodiscard]] Shape stored_order() const;
  /// The shape of a tensor that holds just these elements.
  [[nodiscard]] Shape stored_shape() const;
  /// The axes from `begin` up to `end`.
  [[nodiscard]] Layout part(int64_t begin, int64_t end) const;
};

/// 0, 1, 2...
[[nodiscard]] Shape model_order(int64_t rank);
[[nodiscard]] Shape permuted(const Shape& sizes, const Shape& order);
[[nodiscard]] lir::View view_of(int64_t offset, const Runs& runs);
[[nodiscard]] Shape sizes_of(const Runs& runs);

/// A tensor without gaps whose axes lie in memory in the given order.
[[nodiscard]] Layout dense_layout(const Shape& shape, const Shape& order);
[[nodiscard]] Layout dense_layout(const Shape& shape);

[[nodiscard]] Layout permuted(const Layout& layout, const Shape& order);
/// Aligns the last axes, as PyTorch does.
[[nodiscard]] Layout broadcast(Layout layout, const Shape& shape);
/// These fail where the result's axes would cut through a run unevenly.
[[nodiscard]] std::optional<Layout> reshaped(const Layout& layout, const Shape& shape);
[[nodiscard]] std::optional<Layout> sliced(Layout layout, int64_t axis, int64_t start, int64_t count, int64_t step);

/// Equal views that lie at regular distances in one tensor, as one view that joins them along an axis.
[[nodiscard]] std::optional<Layout> joined(const std::vector<Layout>& parts, int64_t axis);

/// How to copy each distinct element once, in the order of memory, and where the elements then are.
struct Packing {
  Runs walk;
  Layout layout;
};
[[nodiscard]] Packing packing_of(const Layout& layout);

/// The fewest nested loops that visit several layouts of one shape together, and the layout of a result written
/// densely.
struct Loops {
  Shape shape;
  std::vector<lir::View> views;
  Layout result;
};

/// The loops follow the memory of the leader, or the model's order without one. Fails if the layouts split an axis
/// into runs that do not nest.
[[nodiscard]] std::optional<Loops> plan_loops(const std::vector<Layout>& layouts, std::optional<size_t> leader);

}  // namespace itc::lowering
