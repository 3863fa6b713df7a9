#include <ATen/ATen.h>

#include "fuzz/generators/generators.hpp"

namespace itc::fuzz {
namespace {

Generator of_any(const char* target) {
  return [target](Growth& g) { g.call(target, {g.operand()}); };
}

Generator of_positive(const char* target) {
  return [target](Growth& g) { g.call(target, {g.positive(g.operand())}); };
}

void clamp(Growth& g) {
  const Ref x = g.operand();
  const double low = g.number();
  const double high = low + g.real(0.1, 6);
  switch (g.integer(0, 4)) {
    case 0: g.call("clamp_min", {x, low}); break;
    case 1: g.call("clamp_max", {x, high}); break;
    case 2: g.call("clamp", {x, Default{}, high}); break;
    default: g.call(g.pick({"clamp", "clip"}), {x, low, high});
  }
}

void power(Growth& g) {
  const Ref x = g.operand();
  if (g.coin()) {
    g.call("pow.Tensor_Scalar", {x, g.integer(2, 3)});
  } else {
    g.call("pow.Tensor_Scalar", {g.positive(x), g.pick({-1.0, -0.5, 0.5, 1.5})});
  }
}

void prelu(Growth& g) {
  const Ref x = g.operand(2);
  g.call("prelu", {x, g.constant(g.uniform({g.coin() ? 1 : g.shape(x)[1]}, -0.2, 0.6))});
}

/// As people write it who do not call `gelu`.
void spelled_gelu(Growth& g) {
  const Ref x = g.operand();
  const Ref error_function = g.call("erf", {g.call("div.Tensor", {x, std::numbers::sqrt2})});
  g.call("mul.Tensor", {g.call("mul.Tensor", {x, 0.5}), g.call("add.Tensor", {error_function, 1.0})});
}

void fake_quantize(Growth& g) {
  const Ref x = g.operand();
  const double scale = g.samples(x).abs().max().item<double>() / g.real(60, 200) + 1e-3;
  g.call("fake_quantize_per_tensor_affine", {x, scale, g.integer(0, 255), 0, 255});
}

}  // namespace

void add_activations(Registry& registry) {
  add_functional(registry, "relu", 6, of_any("relu"));
  add_functional(registry, "relu6", 1.5, of_any("relu6"));
  for (const char* name : {"silu", "mish", "hardswish", "hardsigmoid", "selu", "celu"}) {
    add_functional(registry, name, 0.5, of_any(name));
  }
  add_functional(registry, "logsigmoid", 0.2, of_any("log_sigmoid"));
  for (const char* name : {"sigmoid", "tanh"}) add_torch(registry, name, 1, of_any(name));
  for (const char* name :
       {"neg", "abs", "exp", "expm1", "square", "sin", "cos", "erf", "sign", "floor", "ceil", "round", "trunc"}) {
    add_torch(registry, name, 0.25, of_any(name));
  }
  for (const char* name : {"log", "log2", "log10", "log1p", "sqrt", "rsqrt", "reciprocal"}) {
    add_torch(registry, name, 0.25, of_positive(name));
  }
  add_functional(registry, "leaky_relu", 1, [](Growth& g) { g.call("leaky_relu", {g.operand(), g.real(0, 0.4)}); });
  add_functional(registry, "elu", 0.7, [](Growth& g) { g.call("elu", {g.operand(), g.pick({1.0, 0.3, 2.0})}); });
  add_functional(registry, "gelu", 1, [](Growth& g) { g.call("gelu", {g.operand(), g.pick({"none", "tanh"})}); });
  add_functional(registry, "softplus", 0.4, [](Growth& g) {
    g.call("softplus", {g.operand(), g.pick({1.0, 0.5, 3.0}), g.pick({20.0, 20.0, 8.0})});
  });
  add_functional(registry, "hardtanh", 0.5,
                 [](Growth& g) { g.call("hardtanh", {g.operand(), g.real(-2, 0), g.real(0.1, 6)}); });
  add_functional(registry, "glu", 0.3, [](Growth& g) {
    const Ref x = g.operand();
    g.call("glu", {x, g.axis(x)});
  });
  add_functional(registry, "prelu", 0.7, prelu);
  add_functional(registry, "dropout", 0.5, [](Growth& g) {
    g.call(g.pick({"dropout", "feature_dropout", "alpha_dropout"}), {g.operand(2), g.real(0, 0.9), false});
  });
  add_torch(registry, "clamp", 1, clamp);
  add_torch(registry, "pow", 0.5, power);
  add_torch(registry, "fake_quantize_per_tensor_affine", 0.3, fake_quantize);
  registry.add({"spelled_gelu", "", 0.3, spelled_gelu});
}

}  // namespace itc::fuzz
