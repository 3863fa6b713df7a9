#include "lowering/lower/layout.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

namespace itc::lowering {
namespace {

Runs merged(const Runs& runs) {
  Runs result;
  for (const Run run : runs) append(result, run);
  return result;
}

int64_t size_of(const Runs& runs) { return element_count(sizes_of(runs)); }

/// Sorts by falling stride, but leaves what has a stride of 0 in its place.
template <class Item, class StrideOf>
void sort_by_stride(std::vector<Item>& items, const StrideOf& stride_of) {
  std::vector<Item> moving;
  std::ranges::copy_if(items, std::back_inserter(moving), [&](const Item& item) { return stride_of(item) != 0; });
  std::ranges::stable_sort(moving, std::greater<>(), stride_of);
  auto next = moving.begin();
  for (Item& item : items) {
    if (stride_of(item) != 0) item = *next++;
  }
}

/// How far memory moves when the position along an axis moves by `distance`, which nests with the runs.
int64_t stride_at(const Runs& runs, int64_t distance) {
  for (const Run& run : std::views::reverse(runs)) {
    if (distance < run.size) return run.stride * distance;
    distance /= run.size;
  }
  return 0;
}

/// One loop over a part of an axis, with a stride in each layout.
struct Loop {
  int64_t size = 1;
  Shape strides;
  Run* result = nullptr;
};

Loops coalesced(const std::vector<Loop>& nest, const std::vector<Layout>& layouts) {
  Loops loops;
  for (const Layout& layout : layouts) loops.views.push_back({.offset = layout.offset});
  for (const Loop& loop : nest) {
    const auto continues = [&](const lir::View& view, int64_t stride) {
      return view.strides.back() == stride * loop.size;
    };
    if (loops.shape.empty() || !std::ranges::equal(loops.views, loop.strides, continues)) {
      loops.shape.push_back(1);
      for (lir::View& view : loops.views) view.strides.push_back(0);
    }
    loops.shape.back() *= loop.size;
    for (size_t i = 0; i < layouts.size(); ++i) loops.views[i].strides.back() = loop.strides[i];
  }
  return loops;
}

}  // namespace

void append(Runs& runs, Run run) {
  if (run.size == 1) return;
  if (!runs.empty() && runs.back().stride == run.size * run.stride) {
    runs.back() = {runs.back().size * run.size, run.stride};
  } else {
    runs.push_back(run);
  }
}

Shape Layout::shape() const {
  Shape sizes;
  std::ranges::transform(axes, std::back_inserter(sizes), size_of);
  return sizes;
}

bool Layout::is_plain() const {
  return std::ranges::all_of(axes, [](const Runs& runs) { return runs.size() <= 1; });
}

bool Layout::broadcasts() const {
  return std::ranges::any_of(walk(), [](Run run) { return run.stride == 0; });
}

lir::View Layout::view() const {
  lir::View result{.offset = offset};
  for (const Runs& runs : axes) result.strides.push_back(runs.empty() ? 0 : runs[0].stride);
  return result;
}

Runs Layout::walk() const {
  Runs result;
  for (const Run run : std::views::join(axes)) append(result, run);
  return result;
}

Shape Layout::stored_order() const {
  Shape order = model_order(rank());
  sort_by_stride(order, [&](int64_t axis) {
    return axes[axis].empty() ? 0 : std::ranges::max(axes[axis], {}, &Run::stride).stride;
  });
  return order;
}

Shape Layout::stored_shape() const {
  if (is_plain() && !broadcasts()) return permuted(shape(), stored_order());
  Runs runs;
  std::ranges::copy_if(std::views::join(axes), std::back_inserter(runs), [](Run run) { return run.stride != 0; });
  std::ranges::stable_sort(runs, std::greater<>(), &Run::stride);
  return sizes_of(runs);
}

Layout Layout::part(int64_t begin, int64_t end) const { return {offset, {axes.begin() + begin, axes.begin() + end}}; }

Shape model_order(int64_t rank) {
  Shape order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Shape permuted(const Shape& sizes, const Shape& order) {
  Shape result;
  for (const int64_t axis : order) result.push_back(sizes[axis]);
  return result;
}

lir::View view_of(int64_t offset, const Runs& runs) {
  lir::View view{.offset = offset};
  std::ranges::transform(runs, std::back_inserter(view.strides), &Run::stride);
  return view;
}

Shape sizes_of(const Runs& runs) {
  Shape sizes;
  std::ranges::transform(runs, std::back_inserter(sizes), &Run::size);
  return sizes;
}

Layout dense_layout(const Shape& shape, const Shape& order) {
  Layout layout{.axes = std::vector<Runs>(shape.size())};
  int64_t stride = 1;
  for (const int64_t axis : std::views::reverse(order)) {
    append(layout.axes[axis], {shape[axis], stride});
    stride *= shape[axis];
  }
  return layout;
}

Layout dense_layout(const Shape& shape) { return dense_layout(shape, model_order(std::ssize(shape))); }

Layout permuted(const Layout& layout, const Shape& order) {
  Layout result{.offset = layout.offset};
  for (const int64_t axis : order) result.axes.push_back(layout.axes[axis]);
  return result;
}

Layout broadcast(Layout layout, const Shape& shape) {
  layout.axes.insert(layout.axes.begin(), shape.size() - layout.axes.size(), Runs{});
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (layout.axes[axis].empty()) append(layout.axes[axis], {shape[axis], 0});
  }
  return layout;
}

std::optional<Layout> reshaped(const Layout& layout, const Shape& shape) {
  Runs runs = layout.walk();
  auto next = runs.begin();
  Layout result{.offset = layout.offset};
  for (int64_t left : shape) {
    Runs& axis = result.axes.emplace_back();
    while (left > 1) {
      const int64_t taken = std::min(left, next->size);
      if (left % taken != 0 || next->size % taken != 0) return std::nullopt;
      left /= taken;
      next->size /= taken;
      axis.push_back({taken, next->stride * next->size});
      if (next->size == 1) ++next;
    }
  }
  return result;
}

std::optional<Layout> sliced(Layout layout, int64_t axis, int64_t start, int64_t count, int64_t step) {
  Runs& runs = layout.axes[axis];
  while (!runs.empty()) {
    const int64_t inner = size_of(runs) / runs[0].size;
    const bool is_inside_one = start / inner == (start + (count - 1) * step) / inner;
    layout.offset += start / inner * runs[0].stride;
    start %= inner;
    if (is_inside_one) {
      runs.erase(runs.begin());
      continue;
    }
    if (inner > 1 && (step != 1 || start != 0 || count % inner != 0)) return std::nullopt;
    runs[0] = {count / inner, runs[0].stride * step};
    break;
  }
  return layout;
}

std::optional<Layout> joined(const std::vector<Layout>& parts, int64_t axis) {
  Layout result = parts[0];
  if (std::ranges::count(parts, result.axes, &Layout::axes) < std::ssize(parts)) return std::nullopt;
  Runs runs = result.axes[axis];
  // Each round finds the innermost run among the blocks of parts that are joined so far.
  for (int64_t block = 1, count = std::ssize(parts); block < count; block *= runs[0].size) {
    Run run{1, parts[block].offset - result.offset};
    while (block * run.size < count && parts[block * run.size].offset == result.offset + run.size * run.stride)
      ++run.size;
    if (run.stride < 0 || count % (block * run.size) != 0) return std::nullopt;
    for (int64_t i = 0; i < count; i += block) {
      const int64_t step = i / block % run.size;
      if (parts[i].offset != parts[i - step * block].offset + step * run.stride) return std::nullopt;
    }
    runs.insert(runs.begin(), run);
  }
  result.axes[axis] = merged(runs);
  return result;
}

Packing packing_of(const Layout& layout) {
  Packing packing{.layout = {.axes = layout.axes}};
  std::vector<Run*> stored;
  for (Run& run : std::views::join(packing.layout.axes)) {
    if (run.stride != 0) stored.push_back(&run);
  }
  std::ranges::stable_sort(stored, std::greater<>(), &Run::stride);
  for (const Run* run : stored) append(packing.walk, *run);
  int64_t stride = 1;
  for (Run* run : std::views::reverse(stored)) {
    run->stride = stride;
    stride *= run->size;
  }
  for (Runs& runs : packing.layout.axes) runs = merged(runs);
  return packing;
}

std::optional<Loops> plan_loops(const std::vector<Layout>& layouts, std::optional<size_t> leader) {
  Layout result{.axes = std::vector<Runs>(layouts[0].axes.size())};
  std::vector<Loop> nest;
  for (size_t axis = 0; axis < result.axes.size(); ++axis) {
    std::set<int64_t, std::greater<>> cuts{1};
    for (const Layout& layout : layouts) {
      int64_t inner = 1;
      for (const Run& run : std::views::reverse(layout.axes[axis])) cuts.insert(inner *= run.size);
    }
    result.axes[axis].resize(cuts.size() - 1);
    auto cut = cuts.begin();
    for (Run& run : result.axes[axis]) {
      const int64_t outer = *cut++;
      if (outer % *cut != 0) return std::nullopt;
      Loop& loop = nest.emplace_back(Loop{.size = outer / *cut, .result = &run});
      for (const Layout& layout : layouts) loop.strides.push_back(stride_at(layout.axes[axis], *cut));
    }
  }
  if (leader) sort_by_stride(nest, [&](const Loop& loop) { return loop.strides[*leader]; });
  int64_t stride = 1;
  for (const Loop& loop : std::views::reverse(nest)) {
    *loop.result = {loop.size, stride};
    stride *= loop.size;
  }
  Loops loops = coalesced(nest, layouts);
  for (const Runs& runs : result.axes) loops.result.axes.push_back(merged(runs));
  return loops;
}

}  // namespace itc::lowering
