#include <ATen/ATen.h>
#include <fmt/format.h>

#include "fuzz/generators/generators.hpp"

namespace itc::fuzz {
namespace {

/// One choice for all axes, or now and then one for each.
Shape per_axis(Growth& g, int64_t axes, std::initializer_list<int> choices) {
  Shape values(axes, g.pick(choices));
  if (g.chance(0.25)) values.back() = g.pick(choices);
  return values;
}

Shape padding_for(Growth& g, const Shape& kernel) {
  Shape padding;
  const bool keeps_size = g.chance(0.6);
  for (const int64_t size : kernel) padding.push_back(keeps_size ? size / 2 : g.integer(0, size / 2));
  return padding;
}

Shape joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

int64_t groups_for(Growth& g, int64_t channels) {
  if (g.chance(0.3)) return channels;
  const int64_t few = g.pick({2, 3, 4});
  return g.chance(0.3) && channels % few == 0 ? few : 1;
}

/// Models ported from other frameworks pad in a call of its own, which a rewrite folds into the window.
Ref sometimes_padded(Growth& g, Ref x, double chance) {
  if (!g.chance(chance)) return x;
  Shape amounts(2 * (g.rank(x) - 2));
  for (int64_t& amount : amounts) amount = g.integer(0, 1);
  return g.call("pad", {x, amounts, "constant", g.chance(0.3) ? Argument(g.number()) : Default{}});
}

Ref convolve(Growth& g, Ref x) {
  x = sometimes_padded(g, x, 0.1);
  const int64_t axes = g.rank(x) - 2;
  const int64_t channels = g.shape(x)[1];
  const int64_t groups = groups_for(g, channels);
  const int64_t features = groups * (groups == channels && groups > 1 ? g.pick({1, 1, 1, 2}) : g.size(65 / groups));
  const Shape kernel = per_axis(g, axes, {1, 1, 1, 2, 3, 3, 3, 3, 4, 5});
  const Shape dilation = per_axis(g, axes, {1, 1, 1, 1, 1, 2});
  const Ref weights = g.weights(joined({features, channels / groups}, kernel));
  const Argument bias = g.optional_bias(features);
  const std::string target = fmt::format("conv{}d", axes);
  if (g.chance(0.1)) return g.call(target + ".padding", {x, weights, bias, Shape(axes, 1), "same", dilation, groups});
  const Shape stride = per_axis(g, axes, {1, 1, 1, 1, 2, 2, 3});
  const Shape padding = g.chance(0.05) ? kernel : padding_for(g, kernel);
  if (g.chance(0.9)) return g.call(target, {x, weights, bias, stride, padding, dilation, groups});
  return g.call("convolution", {x, weights, bias, stride, padding, dilation, false, Shape(axes, 0), groups});
}

/// The layers that real networks chain, which rewrites fuse and the C runs line by line.
void convolution_chain(Growth& g) {
  const Ref start = g.operand(4, 4);
  Ref x = start;
  if (g.chance(0.3)) x = g.call("sub.Tensor", {x, g.constant(g.normal({g.shape(x)[1], 1, 1}))});
  for (int64_t layers = g.integer(2, 4); layers > 0; --layers) {
    x = convolve(g, x);
    if (g.shape(x) == g.shape(start) && g.coin()) x = g.call("add.Tensor", {x, start});
    if (g.chance(0.7)) x = g.call(g.pick({"relu", "relu", "relu6", "hardswish"}), {x});
    if (g.chance(0.15)) x = g.call(g.pick({"max_pool2d", "avg_pool2d"}), {x, Shape{2, 2}});
  }
}

Generator transposed(const char* target, int64_t axes) {
  return [=](Growth& g) {
    const Ref x = g.operand(axes + 2, axes + 2);
    const int64_t groups = groups_for(g, g.shape(x)[1]);
    const int64_t features = g.size(std::max<int64_t>(1, 9 / groups));
    const Shape kernel = per_axis(g, axes, {1, 2, 2, 3, 4});
    const Shape stride = per_axis(g, axes, {1, 2, 2, 3});
    Shape extra;
    for (const int64_t step : stride) extra.push_back(g.integer(0, step - 1));
    g.call(target, {x, g.weights(joined({g.shape(x)[1], features}, kernel)), g.optional_bias(features * groups), stride,
                    padding_for(g, kernel), extra, groups, per_axis(g, axes, {1, 1, 1, 2})});
  };
}

Generator pooling(const std::string& target, int64_t axes) {
  return [=](Growth& g) {
    const Ref x = sometimes_padded(g, g.operand(axes + 2, axes + 2), 0.35);
    const Shape kernel = per_axis(g, axes, {1, 2, 2, 3, 3, 5});
    Arguments arguments{x, kernel, g.coin() ? kernel : per_axis(g, axes, {1, 2, 3}), padding_for(g, kernel)};
    if (target.starts_with("max")) {
      arguments.insert(arguments.end(), {per_axis(g, axes, {1, 1, 1, 2}), g.chance(0.3)});
    } else {
      arguments.insert(arguments.end(), {g.chance(0.3), g.coin()});
      if (axes == 2 && g.chance(0.1)) arguments.emplace_back(g.integer(1, 5));
    }
    g.call(target, arguments);
  };
}

Generator adaptive(const std::string& target, int64_t axes) {
  return [=](Growth& g) {
    g.call(target, {g.operand(axes + 2, axes + 2), per_axis(g, axes, {1, 1, 1, 2, 3, 5})});
    // A maximum comes with its positions, which only few models use.
    if (g.results().size() > 1) g.call("alias", {g.results().front()});
  };
}

void interpolate(Growth& g) {
  const Ref x = g.operand(3, 4);
  Shape sizes = g.shape(x);
  sizes.erase(sizes.begin(), sizes.begin() + 2);
  const bool doubles = g.coin();
  for (int64_t& size : sizes) size = doubles ? 2 * size : g.integer(1, 2 * size + 1);
  if (g.coin()) {
    g.call(fmt::format("{}{}d.vec", g.pick({"upsample_nearest", "_upsample_nearest_exact"}), sizes.size()), {x, sizes});
  } else {
    g.call(sizes.size() == 1 ? "upsample_linear1d.vec" : g.pick({"upsample_bilinear2d.vec", "upsample_bicubic2d.vec"}),
           {x, sizes, g.coin()});
  }
}

}  // namespace

void add_windows(Registry& registry) {
  add_functional(registry, "conv1d", 3, [](Growth& g) { convolve(g, g.operand(3, 3)); });
  add_functional(registry, "conv2d", 10, [](Growth& g) { convolve(g, g.operand(4, 4)); });
  registry.add({"convolution_chain", "", 4, convolution_chain});
  add_functional(registry, "conv_transpose1d", 0.4, transposed("conv_transpose1d", 1));
  add_functional(registry, "conv_transpose2d", 0.8, transposed("conv_transpose2d.input", 2));
  for (const int64_t axes : {1, 2}) {
    for (const char* kind : {"max", "avg"}) {
      const std::string name = fmt::format("{}_pool{}d", kind, axes);
      add_functional(registry, name, axes == 2 ? 2 : 0.6, pooling(name, axes));
      add_functional(registry, "adaptive_" + name, axes == 2 ? 0.8 : 0.3, adaptive("adaptive_" + name, axes));
    }
  }
  add_functional(registry, "interpolate", 1.2, interpolate);
}

}  // namespace itc::fuzz
