#include <ATen/ATen.h>

#include "fuzz/generators/generators.hpp"

namespace itc::fuzz {
namespace {

int64_t divisor_of(Growth& g, int64_t number) {
  Shape divisors;
  for (int64_t candidate = 1; candidate <= number; ++candidate) {
    if (number % candidate == 0) divisors.push_back(candidate);
  }
  return g.pick(divisors);
}

Generator reshaping(const char* target) {
  return [target](Growth& g) {
    const Ref x = g.any_operand();
    int64_t rest = element_count(g.shape(x));
    Shape sizes;
    if (g.chance(0.7)) sizes.push_back(1);
    for (int64_t axes = g.integer(0, 3); axes > 0; --axes) rest /= sizes.emplace_back(divisor_of(g, rest));
    sizes.push_back(g.coin() ? -1 : rest);
    g.call(target, {x, sizes});
  };
}

/// An operator that takes a tensor and one of its axes.
Generator along_axis(const char* target) {
  return [target](Growth& g) {
    const Ref x = g.any_operand(2);
    g.call(target, {x, g.either_way(x, g.axis(x))});
  };
}

void flatten(Growth& g) {
  const Ref x = g.any_operand(2);
  const int64_t first = g.axis(x);
  g.call("flatten.using_ints", {x, first, g.coin() ? -1 : g.integer(first, g.rank(x) - 1)});
}

void unflatten(Growth& g) {
  const Ref x = g.operand(1, 4);
  const int64_t axis = g.axis(x);
  g.call("unflatten.int", {x, axis, Shape{divisor_of(g, g.shape(x)[axis]), -1}});
}

void permute(Growth& g) {
  const Ref x = g.any_operand(2);
  Shape order = g.permutation(g.rank(x));
  if (g.chance(0.7)) std::iter_swap(order.begin(), std::ranges::find(order, 0));
  g.call("permute", {x, order});
}

Generator swapping(const char* target) {
  return [target](Growth& g) {
    const Ref x = g.any_operand(2);
    g.call(target, {x, g.either_way(x, g.axis(x)), g.either_way(x, g.axis(x))});
  };
}

void expand(Growth& g) {
  const Ref x = g.operand(1, 4);
  const int64_t axis = g.integer(1, g.rank(x));
  Shape sizes(g.rank(x) + 1, -1);
  sizes[axis] = g.integer(2, 5);
  g.call("expand", {g.call("unsqueeze", {x, axis}), sizes});
}

void repeat(Growth& g) {
  const Ref x = g.any_operand();
  Shape counts(g.rank(x), 1);
  counts[g.axis(x)] = g.integer(2, 3);
  counts[g.axis(x)] = g.integer(1, 2);
  g.call(g.pick({"repeat", "tile"}), {x, counts});
}

void slice(Growth& g) {
  const Ref x = g.any_operand();
  const int64_t axis = g.axis(x);
  const int64_t length = g.shape(x)[axis];
  const int64_t start = g.integer(0, length - 1);
  const int64_t end = g.coin() ? std::numeric_limits<int64_t>::max() : g.integer(start + 1, length);
  g.call("slice.Tensor", {x, g.either_way(x, axis), g.chance(0.2) ? start - length : start, end, g.pick({1, 1, 2, 3})});
}

void narrow(Growth& g) {
  const Ref x = g.any_operand();
  const int64_t axis = g.axis(x);
  const int64_t count = g.size(g.shape(x)[axis]);
  g.call("narrow", {x, axis, g.integer(0, g.shape(x)[axis] - count), count});
}

void select(Growth& g) {
  const Ref x = g.any_operand(2);
  const int64_t axis = g.axis(x);
  g.call("select.int", {x, axis, g.integer(-g.shape(x)[axis], g.shape(x)[axis] - 1)});
}

void split(Growth& g) {
  const Ref x = g.any_operand();
  const int64_t axis = g.axis(x);
  const int64_t length = g.shape(x)[axis];
  const int64_t part = g.integer((length + 2) / 3, length);
  if (g.coin()) {
    g.call("split.Tensor", {x, part, axis});
  } else {
    g.call("split_with_sizes", {x, Shape{part, length - part}, axis});
  }
}

void unbind(Growth& g) {
  const Ref x = g.any_operand(2);
  const int64_t axis = g.axis(x);
  g.call("unbind.int", {g.call("slice.Tensor", {x, axis, 0, 3}), axis});
}

void concatenate(Growth& g) {
  const Ref x = g.any_operand();
  const int64_t axis = g.axis(x);
  Refs parts{x};
  for (int64_t others = g.integer(1, 3); others > 0; --others) {
    Shape sizes = g.shape(x);
    if (g.coin()) sizes[axis] = g.size(17);
    parts.insert(g.coin() ? parts.begin() : parts.end(), g.tensor(sizes, g.type(x)));
  }
  g.call(g.pick({"cat", "cat", "concat"}), {parts, g.either_way(x, axis)});
}

void stack(Growth& g) {
  const Ref x = g.operand(1, 4);
  g.call("stack", {Refs{x, g.tensor(g.shape(x))}, g.integer(0, g.rank(x))});
}

void pad(Growth& g) {
  const Ref x = g.operand(3, 4);
  const char* mode = g.pick({"constant", "constant", "constant", "reflect", "replicate", "circular"});
  const bool is_constant = mode == std::string_view("constant");
  Shape amounts(2 * (is_constant ? g.integer(1, g.rank(x) - 1) : g.rank(x) - 2));
  for (int64_t& amount : amounts) amount = g.integer(is_constant && g.chance(0.2) ? -1 : 0, 2);
  g.call("pad", {x, amounts, mode, is_constant && g.coin() ? Argument(g.number()) : Default{}});
}

void roll(Growth& g) {
  const Ref x = g.any_operand();
  g.call("roll", {x, Shape{g.integer(-4, 4)}, Shape{g.axis(x)}});
}

/// A 4-D operand in which the axes from `first` to `last` are multiples of the factor.
Ref multiple_of(Growth& g, int64_t factor, int64_t first, int64_t last) {
  Ref x = g.operand(4, 4);
  for (int64_t axis = first; axis <= last; ++axis) {
    const int64_t length = g.shape(x)[axis];
    if (length % factor != 0) x = g.call("narrow", {x, axis, 0, length - length % factor});
  }
  return x;
}

}  // namespace

void add_layout(Registry& registry) {
  add_method(registry, "view", 1.5, reshaping("view"));
  add_torch(registry, "reshape", 1.5, reshaping("reshape"));
  add_torch(registry, "flatten", 1.5, flatten);
  add_torch(registry, "unflatten", 0.5, unflatten);
  add_torch(registry, "squeeze", 0.7, [](Growth& g) {
    const Ref x = g.any_operand(2);
    g.coin() ? g.call("squeeze", {x}) : g.call("squeeze.dim", {x, g.integer(-g.rank(x), g.rank(x) - 1)});
  });
  add_torch(registry, "unsqueeze", 0.7, along_axis("unsqueeze"));
  add_torch(registry, "permute", 2, permute);
  add_torch(registry, "transpose", 1.5, swapping("transpose.int"));
  add_torch(registry, "movedim", 0.2, swapping("movedim.int"));
  add_torch(registry, "t", 0.2, [](Growth& g) { g.call("t", {g.operand(2, 2)}); });
  add_torch(registry, "clone", 0.4,
            [](Growth& g) { g.call(g.pick({"clone", "contiguous", "detach", "alias"}), {g.any_operand()}); });
  add_method(registry, "expand", 0.7, expand);
  add_method(registry, "repeat", 0.4, repeat);
  add_torch(registry, "repeat_interleave", 0.2, [](Growth& g) {
    const Ref x = g.any_operand();
    g.call("repeat_interleave.self_int", {x, g.integer(2, 3), g.axis(x)});
  });
  registry.add({"slice", "torch.Tensor.__getitem__", 2, slice});
  add_torch(registry, "narrow", 0.4, narrow);
  add_torch(registry, "select", 0.7, select);
  add_torch(registry, "split", 0.7, split);
  add_torch(registry, "chunk", 0.4, [](Growth& g) {
    const Ref x = g.any_operand();
    g.call("chunk", {x, g.integer(2, 3), g.axis(x)});
  });
  add_torch(registry, "unbind", 0.3, unbind);
  add_torch(registry, "cat", 3, concatenate);
  add_torch(registry, "stack", 0.6, stack);
  add_functional(registry, "pad", 2, pad);
  add_torch(registry, "roll", 0.4, roll);
  add_torch(registry, "flip", 0.3, [](Growth& g) {
    const Ref x = g.any_operand();
    g.call("flip", {x, Shape{g.axis(x)}});
  });
  add_functional(registry, "pixel_shuffle", 0.3,
                 [](Growth& g) { g.call("pixel_shuffle", {multiple_of(g, 4, 1, 1), 2}); });
  add_functional(registry, "pixel_unshuffle", 0.3,
                 [](Growth& g) { g.call("pixel_unshuffle", {multiple_of(g, 2, 2, 3), 2}); });
  add_functional(registry, "channel_shuffle", 0.3,
                 [](Growth& g) { g.call("channel_shuffle", {multiple_of(g, 2, 1, 1), 2}); });
}

}  // namespace itc::fuzz
