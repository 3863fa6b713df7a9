#include "frontend/trace/layout.hpp"

#include <ATen/ATen.h>
#include <ATen/InferSize.h>

#include <algorithm>
#include <numeric>

namespace itc::frontend {
namespace {

constexpr size_t kMaxRuns = 3;

Shape axes_up_to(int64_t rank) {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

/// Positions that form a block of a flat array once that is given the shape `whole`.
struct Block {
  Shape whole;
  Shape start;
  Shape size;
  Shape distinct;  ///< The positions' shape, with 1 along the axes where they repeat.
  Shape order;     ///< The positions' axes, from the largest stride to the smallest.
};

std::optional<Block> as_block(const at::Tensor& positions, int64_t count) {
  const int64_t offset = positions.flatten()[0].item<int64_t>();
  Shape strides;
  Block block{.order = axes_up_to(positions.dim())};
  for (int64_t axis = 0; axis < positions.dim(); ++axis) {
    strides.push_back(positions.size(axis) == 1 ? 0 : positions.select(axis, 1).flatten()[0].item<int64_t>() - offset);
    block.distinct.push_back(strides.back() == 0 ? 1 : positions.size(axis));
    if (strides.back() < 0) return std::nullopt;
  }
  std::ranges::stable_sort(block.order, std::greater(), [&](int64_t axis) { return strides[axis]; });
  int64_t outer = count;
  const auto add_axis = [&](int64_t stride, int64_t size) {
    if (outer % stride != 0 || offset % outer / stride + size > outer / stride) return false;
    block.whole.push_back(outer / stride);
    block.start.push_back(offset % outer / stride);
    block.size.push_back(size);
    outer = stride;
    return true;
  };
  for (const int64_t axis : block.order) {
    if (strides[axis] > 0 && !add_axis(strides[axis], positions.size(axis))) return std::nullopt;
  }
  if (outer > 1) add_axis(1, 1);
  if (!at::arange(count).as_strided(positions.sizes(), strides, offset).equal(positions)) return std::nullopt;
  return block;
}

Value put_block(const Value& x, const Block& block, const Value& part, size_t axis = 0) {
  if (axis == block.whole.size()) return part;
  const Value inner = put_block(slice(x, axis, block.start[axis], block.size[axis]), block, part, axis + 1);
  return splice(x, axis, block.start[axis], inner);
}

}  // namespace

at::Tensor numbered(const Shape& shape) { return at::arange(element_count(shape)).view(shape); }

Value reshape(const Value& x, const Shape& shape) {
  const Shape sizes = at::infer_size(shape, x.count());
  return sizes == x.shape() ? x : emit(hir::Reshape{sizes}, {x});
}

Value flatten(const Value& x) { return reshape(x, {x.count()}); }

Value unsqueeze(const Value& x, int64_t axis) { return reshape(x, x.example.unsqueeze(axis).sizes().vec()); }

Value squeeze(const Value& x, int64_t axis) { return reshape(x, x.example.squeeze(axis).sizes().vec()); }

Value permute(const Value& x, Shape order) {
  for (int64_t& axis : order) axis = x.axis(axis);
  return std::ranges::is_sorted(order) ? x : emit(hir::Permute{order}, {x});
}

Value transpose(const Value& x, int64_t first, int64_t second) {
  if (x.rank() < 2) return x;
  Shape order = axes_up_to(x.rank());
  std::swap(order[x.axis(first)], order[x.axis(second)]);
  return permute(x, order);
}

Value move_axis(const Value& x, int64_t from, int64_t to) {
  Shape order = axes_up_to(x.rank());
  std::erase(order, x.axis(from));
  order.insert(order.begin() + x.axis(to), x.axis(from));
  return permute(x, order);
}

Value expand(const Value& x, const Shape& shape) {
  Shape padded = x.shape();
  padded.insert(padded.begin(), shape.size() - padded.size(), 1);
  return padded == shape ? reshape(x, shape) : emit(hir::Expand{shape}, {reshape(x, padded)});
}

Value slice(const Value& x, int64_t axis, int64_t start, int64_t count, int64_t step) {
  if (count == 0) return x.example.narrow(axis, 0, 0).clone();
  return count == x.size(axis) ? x : emit(hir::Slice{x.axis(axis), start, count, count == 1 ? 1 : step}, {x});
}

Value concat(Values parts, int64_t axis) {
  std::erase_if(parts, [](const Value& part) { return part.count() == 0; });
  supported_if(!parts.empty(), "its result is empty whatever the input");
  return parts.size() == 1 ? parts[0] : emit(hir::Concat{parts[0].axis(axis)}, parts);
}

Value splice(const Value& x, int64_t axis, int64_t start, const Value& part) {
  const int64_t end = start + part.size(axis);
  return concat({slice(x, axis, 0, start), part, slice(x, axis, end, x.size(axis) - end)}, axis);
}

Value pick(const Value& x, int64_t axis, const at::Tensor& positions) {
  const at::Tensor flat = positions.to(at::kLong).flatten().remainder(x.size(axis));
  const std::span<const int64_t> wanted(flat.const_data_ptr<int64_t>(), flat.numel());
  std::vector<hir::Slice> runs;
  for (size_t i = 0; i < wanted.size() && runs.size() <= kMaxRuns; i += runs.back().count) {
    hir::Slice& run = runs.emplace_back(hir::Slice{.start = wanted[i]});
    if (i + 1 < wanted.size()) run.step = std::max<int64_t>(wanted[i + 1] - wanted[i], 1);
    while (i + run.count < wanted.size() && wanted[i + run.count] == run.start + run.count * run.step) ++run.count;
  }
  if (runs.size() > kMaxRuns) return emit(hir::Gather{x.axis(axis)}, {x, flat.view(positions.sizes())});
  Values parts;
  for (const hir::Slice& run : runs) parts.push_back(slice(x, axis, run.start, run.count, run.step));
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + x.axis(axis)), positions.sizes().begin(), positions.sizes().end());
  return reshape(concat(parts, axis), shape);
}

Value take(const Value& x, const at::Tensor& positions) {
  supported_if(!x.length, "it rearranges a tensor whose size depends on the data");
  const std::optional<Block> block = as_block(positions, x.count());
  if (!block) return pick(flatten(x), 0, positions);
  Value part = reshape(x, block->whole);
  for (int64_t axis = 0; axis < part.rank(); ++axis) part = slice(part, axis, block->start[axis], block->size[axis]);
  Shape sorted;
  Shape inverse(block->order.size());
  for (const int64_t axis : block->order) {
    inverse[axis] = std::ssize(sorted);
    sorted.push_back(block->distinct[axis]);
  }
  const bool is_in_order = positions.numel() == part.count() && positions.flatten().diff().gt(0).all().item<bool>();
  part = is_in_order ? reshape(part, block->distinct) : permute(reshape(part, sorted), inverse);
  return expand(part, positions.sizes().vec());
}

Value put(const Value& x, const at::Tensor& positions, const Value& part) {
  supported_if(!x.length && !part.length, "it writes into part of a tensor whose size depends on the data");
  const std::optional<Block> block = as_block(positions, x.count());
  if (block && block->distinct == part.shape()) {
    const bool is_in_order = positions.flatten().diff().gt(0).all().item<bool>();
    const Value sorted = reshape(is_in_order ? part : permute(part, block->order), block->size);
    return reshape(put_block(reshape(x, block->whole), *block, sorted), x.shape());
  }
  const at::Tensor sources = numbered(x.shape()).put(positions, numbered(part.shape()) + x.count());
  return take(concat({flatten(x), flatten(part)}, 0), sources);
}

}  // namespace itc::frontend
