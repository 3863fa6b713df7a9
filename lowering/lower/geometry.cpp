#include "lowering/lower/geometry.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <tuple>

namespace itc::lowering {

Shape channels_last_order(int64_t rank) { return rank == 4 ? Shape{0, 2, 3, 1} : Shape{0, 2, 1}; }

std::array<lir::Window, 2> windows_of(const hir::Window& window, const Shape& kernel, const Shape& input,
                                      const Shape& output) {
  std::array<lir::Window, 2> result;
  for (size_t i = 0; i < kernel.size(); ++i) {
    result[i + 2 - kernel.size()] = {input[i + 2],     output[i + 2],      kernel[i],
                                     window.stride[i], window.dilation[i], window.pad_before[i]};
  }
  return result;
}

AlongAxes along_axes(Builder& builder, const Operand& x, const Shape& axes) {
  const Shape shape = x.layout.shape();
  const auto is_chosen = [&](int64_t axis) { return std::ranges::count(axes, axis) > 0; };
  Shape order = x.layout.stored_order();
  auto first = std::ranges::find_if(order, [&](int64_t axis) { return is_chosen(axis) && shape[axis] > 1; });
  if (first == order.end()) first = std::ranges::find_if(order, is_chosen);
  const auto last = std::stable_partition(first, order.end(), is_chosen);
  const auto count = [&](auto begin, auto end) { return element_count(permuted(shape, Shape(begin, end))); };
  const lir::Axis axis{count(order.begin(), first), count(first, last), count(last, order.end())};
  return {builder.arranged(x, order), order, axis};
}

at::Tensor Matrix::in_stored_order(const at::Tensor& per_column) const {
  return column_order.defined() ? per_column.index_select(-1, column_order) : per_column;
}

Matrix as_matrix(Builder& builder, const Operand& x, int64_t column_axes) {
  const int64_t rank = x.layout.rank();
  const int64_t split = rank - column_axes;
  const Shape shape = x.layout.shape();
  Matrix matrix{.rows = element_count({shape.begin(), shape.begin() + split}),
                .columns = element_count({shape.begin() + split, shape.end()})};
  // Rows in scattered runs, such as the windows of an image, are put in order once, before they feed several readers.
  const bool has_plain_rows = x.layout.part(0, split).is_plain();
  const Runs packed_columns = packing_of(packing_of(x.layout).layout.part(split, rank)).walk;
  const bool has_inner_columns = matrix.columns == 1 || packed_columns == Runs{{matrix.columns, 1}};
  if (has_plain_rows && has_inner_columns && !x.layout.broadcasts()) {
    matrix.x = builder.packed(x);
  } else {
    Shape order = has_plain_rows ? x.layout.stored_order() : model_order(rank);
    std::sort(std::stable_partition(order.begin(), order.end(), [&](int64_t axis) { return axis < split; }),
              order.end());
    matrix.x = builder.arranged(x, order);
  }
  if (const Runs walk = matrix.x.layout.part(split, rank).walk(); walk.size() > 1) {
    matrix.column_order = at::arange(matrix.columns).as_strided(sizes_of(walk), view_of(0, walk).strides);
    matrix.column_order = matrix.column_order.reshape({-1}).argsort();
  }
  return matrix;
}

Zipped zip(Builder& builder, std::vector<Operand> operands, const Shape& shape) {
  const auto fitness = [&](const Operand& x) {
    const Layout layout = broadcast(x.layout, shape);
    return std::tuple(!builder.is_constant(x), element_count(layout.stored_shape()), layout.is_plain(), x.tensor);
  };
  const size_t leader = std::ranges::max_element(operands, {}, fitness) - operands.begin();
  const Shape order = broadcast(operands[leader].layout, shape).stored_order();
  const auto plan = [&](bool arrange_all) {
    std::vector<Layout> layouts;
    for (Operand& x : operands) {
      x.layout.axes.insert(x.layout.axes.begin(), shape.size() - x.layout.axes.size(), Runs{});
      if (builder.is_constant(x) || (arrange_all && !x.layout.is_plain())) x = builder.arranged(x, order);
      layouts.push_back(broadcast(x.layout, shape));
    }
    return plan_loops(layouts, leader);
  };
  std::optional<Loops> loops = plan(false);
  Zipped result{.loops = loops ? std::move(*loops) : *plan(true)};
  std::ranges::transform(operands, std::back_inserter(result.tensors), &Operand::tensor);
  if (result.loops.shape.empty()) {
    result.loops.shape = {1};
    for (lir::View& view : result.loops.views) view.strides = {1};
  }
  return result;
}

}  // namespace itc::lowering
