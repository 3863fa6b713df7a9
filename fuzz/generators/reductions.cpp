#include <ATen/ATen.h>

#include <limits>

#include "fuzz/generators/generators.hpp"

namespace itc::fuzz {
namespace {

Shape some_axes(Growth& g, Ref x) {
  const int64_t first = g.axis(x);
  const int64_t second = g.axis(x);
  return first == second || g.coin() ? Shape{g.either_way(x, first)} : Shape{first, second};
}

Generator over_axes(const char* target, bool takes_integers = true) {
  return [=](Growth& g) {
    const Ref x = takes_integers ? g.numeric_operand() : g.operand();
    g.call(target, {x, some_axes(g, x), g.coin()});
  };
}

Generator over_axis(const char* target, at::ScalarType type = at::kFloat) {
  return [=](Growth& g) {
    const Ref x = g.operand(1, 5, type);
    g.call(target, {x, g.either_way(x, g.axis(x)), g.coin()});
  };
}

Generator along_axis(const char* target) {
  return [=](Growth& g) {
    const Ref x = g.operand();
    g.call(target, {x, g.coin() ? -1 : g.axis(x)});
  };
}

Generator spread(const char* target) {
  return [=](Growth& g) {
    const Ref x = g.operand();
    g.call(target, {x, some_axes(g, x), g.integer(0, 1), g.coin()});
  };
}

void masked_softmax(Growth& g) {
  const Ref x = g.operand(2);
  at::Tensor hidden = g.uniform({kSampleCount, g.shape(x).back()}, 0, 1).lt(0.4);
  hidden.select(1, 0).fill_(false);  // PyTorch gives NaN for a row that is all hidden.
  const Ref mask = g.coin() ? g.constant(hidden[0]) : g.argument(hidden);
  const double filler = g.pick({-std::numeric_limits<double>::infinity(), -1e9, -1e4});
  g.call("softmax.int", {g.call("masked_fill.Scalar", {x, mask, filler}), -1});
}

Argument optional_gain(Growth& g, const Shape& shape) {
  if (g.chance(0.25)) return Default{};
  return g.constant(g.coin() ? g.uniform(shape, 0.5, 1.5) : g.awkward(shape, 0));
}

Argument optional_shift(Growth& g, const Shape& shape) {
  if (g.chance(0.25)) return Default{};
  return g.constant(g.normal(shape));
}

double epsilon(Growth& g) { return g.pick({1e-5, 1e-5, 1e-6, 1e-3}); }

Shape last_sizes(Growth& g, Ref x) {
  const Shape sizes = g.shape(x);
  return {sizes.end() - (sizes.size() > 2 && g.chance(0.25) ? 2 : 1), sizes.end()};
}

void layer_norm(Growth& g) {
  const Ref x = g.operand();
  const Shape sizes = last_sizes(g, x);
  g.call("layer_norm", {x, sizes, optional_gain(g, sizes), optional_shift(g, sizes), epsilon(g)});
}

void rms_norm(Growth& g) {
  const Ref x = g.operand();
  const Shape sizes = last_sizes(g, x);
  g.call("rms_norm", {x, sizes, optional_gain(g, sizes), epsilon(g)});
}

/// As people write it who do not call `layer_norm` or `rms_norm`.
void spelled_norm(Growth& g) {
  Ref x = g.operand(2);
  const auto mean = [&](Ref values) { return g.call("mean.dim", {values, Shape{-1}, true}); };
  if (g.coin()) x = g.call("sub.Tensor", {x, mean(x)});
  const Ref variance = g.call("add.Tensor", {mean(g.call("pow.Tensor_Scalar", {x, 2})), epsilon(g)});
  x = g.coin() ? g.call("mul.Tensor", {x, g.call("rsqrt", {variance})})
               : g.call("div.Tensor", {x, g.call("sqrt", {variance})});
  if (g.coin()) g.call("mul.Tensor", {g.constant(g.uniform({g.shape(x).back()}, 0.5, 1.5)), x});
}

void batch_norm(Growth& g) {
  const Ref x = g.operand(2, 4);
  const Shape channels{g.shape(x)[1]};
  // The statistics that training would have left, tiny variances of dead channels included.
  const at::Tensor rows = g.samples(x).transpose(0, 2).flatten(1);
  g.call("batch_norm", {x, optional_gain(g, channels), optional_shift(g, channels), g.constant(rows.mean(1)),
                        g.constant(rows.var(1)), false, 0.1, epsilon(g), false});
}

void group_norm(Growth& g) {
  const Ref x = g.operand(3, 4);
  const Shape channels{g.shape(x)[1]};
  const int64_t groups = g.pick<int64_t>({1, 2, 3, 4, channels[0]});
  g.call("group_norm", {x, groups, optional_gain(g, channels), optional_shift(g, channels), epsilon(g)});
}

void instance_norm(Growth& g) {
  const Ref x = g.operand(3, 4);
  const Shape channels{g.shape(x)[1]};
  g.call("instance_norm", {x, optional_gain(g, channels), optional_shift(g, channels), Default{}, Default{}, true, 0.1,
                           epsilon(g), false});
}

void normalize(Growth& g) {
  const Ref x = g.operand(2);
  const Ref norm = g.call("linalg_vector_norm", {x, 2.0, Shape{g.axis(x)}, true});
  g.call("div.Tensor", {x, g.call("expand_as", {g.call("clamp_min", {norm, 1e-12}), x})});
}

}  // namespace

void add_reductions(Registry& registry) {
  add_torch(registry, "sum", 1, over_axes("sum.dim_IntList"));
  add_torch(registry, "mean", 1.5, over_axes("mean.dim", false));
  add_torch(registry, "amax", 0.4, over_axes("amax"));
  add_torch(registry, "amin", 0.3, over_axes("amin"));
  add_torch(registry, "logsumexp", 0.2, over_axes("logsumexp", false));
  add_torch(registry, "max", 0.4, over_axis("max.dim"));
  add_torch(registry, "min", 0.2, over_axis("min.dim"));
  add_torch(registry, "argmax", 0.5, over_axis("argmax"));
  add_torch(registry, "argmin", 0.2, over_axis("argmin"));
  add_torch(registry, "any", 0.15, over_axis("any.dim", at::kBool));
  add_torch(registry, "all", 0.15, over_axis("all.dim", at::kBool));
  add_torch(registry, "var", 0.2, spread("var.correction"));
  add_torch(registry, "std", 0.2, spread("std.correction"));
  add_torch(registry, "cumsum", 0.4, [](Growth& g) {
    const Ref x = g.any_operand();
    g.call("cumsum", {x, g.axis(x)});
  });
  add_functional(registry, "softmax", 2, along_axis("softmax.int"));
  add_functional(registry, "log_softmax", 0.6, along_axis("log_softmax.int"));
  registry.add({"masked_softmax", "", 0.6, masked_softmax});
  add_functional(registry, "layer_norm", 2, layer_norm);
  add_functional(registry, "rms_norm", 1, rms_norm);
  registry.add({"spelled_norm", "", 0.5, spelled_norm});
  add_functional(registry, "batch_norm", 4, batch_norm);
  add_functional(registry, "group_norm", 1, group_norm);
  add_functional(registry, "instance_norm", 0.5, instance_norm);
  add_functional(registry, "normalize", 0.3, normalize);
}

}  // namespace itc::fuzz
