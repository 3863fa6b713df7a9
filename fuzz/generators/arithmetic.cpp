#include <ATen/ATen.h>

#include "fuzz/generators/generators.hpp"

namespace itc::fuzz {
namespace {

Argument scalar_for(Growth& g, Ref x) {
  if (g.type(x) == at::kLong || g.chance(0.2)) return g.pick({-3, -1, 1, 2, 7});
  return g.number();
}

/// torch.export keeps the Tensor overload for a Python number, and TorchScript picks the Scalar one.
Generator with_scalar(const std::string& name) {
  return [name](Growth& g) {
    const Ref x = g.numeric_operand();
    g.call(name + g.pick({".Tensor", ".Scalar"}), {x, scalar_for(g, x)});
  };
}

Generator with_tensor(const std::string& target, bool takes_alpha = false) {
  return [=](Growth& g) {
    const Ref x = g.numeric_operand();
    const Ref y = g.chance(0.05) ? g.partner(x, at::kFloat) : g.partner(x);
    Arguments arguments = g.coin() ? Arguments{x, y} : Arguments{y, x};
    if (takes_alpha && g.chance(0.15)) arguments.push_back(scalar_for(g, x));
    g.call(target, arguments);
  };
}

void divide(Growth& g) {
  const Ref x = g.operand();
  const Ref divisor = g.positive(g.partner(x));
  g.call("div.Tensor", {x, g.chance(0.2) ? g.call("neg", {divisor}) : divisor});
}

/// A chain of calls in place on a tensor of its own, as in a residual block.
void in_place(Growth& g) {
  const Ref x = g.operand();
  const Ref y = g.tensor(g.shape(x));
  const Ref own = g.call("mul.Tensor", {x, g.number()});
  const Ref changed = g.call(g.pick({"add_.Tensor", "sub_.Tensor", "mul_.Tensor"}), {own, y});
  if (g.coin()) g.call(g.pick({"relu_", "sigmoid_", "hardswish_", "silu_", "tanh_"}), {changed});
}

Generator with_two_partners(const char* target) {
  return [target](Growth& g) {
    const Ref x = g.operand();
    g.call(target, {x, g.partner(x), g.positive(g.partner(x))});
  };
}

}  // namespace

void add_arithmetic(Registry& registry) {
  add_torch(registry, "add", 6, with_tensor("add.Tensor", true));
  add_torch(registry, "sub", 2, with_tensor("sub.Tensor", true));
  add_torch(registry, "mul", 3, with_tensor("mul.Tensor"));
  add_torch(registry, "div", 1.5, divide);
  for (const std::string name : {"add", "sub", "mul", "div"}) {
    registry.add({"scalar_" + name, "torch.Tensor." + name, 1, with_scalar(name)});
  }
  add_torch(registry, "maximum", 0.5, with_tensor("maximum"));
  add_torch(registry, "minimum", 0.5, with_tensor("minimum"));
  add_torch(registry, "rsub", 0.3, [](Growth& g) { g.call("rsub.Scalar", {g.operand(), g.number()}); });
  add_torch(registry, "addcmul", 0.2, with_two_partners("addcmul"));
  add_torch(registry, "addcdiv", 0.2, with_two_partners("addcdiv"));
  add_torch(registry, "lerp", 0.2, with_two_partners("lerp.Tensor"));
  add_torch(registry, "floor_divide", 0.3, [](Growth& g) {
    g.call("div.Tensor_mode", {g.operand(1, 5, at::kLong), g.integer(2, 7), g.pick({"floor", "trunc"})});
  });
  add_torch(registry, "remainder", 0.2,
            [](Growth& g) { g.call("remainder.Scalar", {g.operand(1, 5, at::kLong), g.integer(2, 7)}); });
  add_method(registry, "add_", 0.7, in_place);
}

}  // namespace itc::fuzz
