// Arithmetic, logic, activations and reductions.

#include <ATen/ATen.h>

#include "frontend/readers/onnx/operation.hpp"

namespace itc::frontend::onnx_import {
namespace {

using Op = const Operation&;
using X = const at::Tensor&;

Spelling unary(std::string_view names, at::Tensor (*function)(X)) {
  return {names, [=](Op op) { return function(op[0]); }};
}

/// Of two inputs or, where ONNX allows it, of any number.
Spelling binary(std::string_view names, at::Tensor (*function)(X, X)) {
  return {names, [=](Op op) {
            const Tensors all = op.all();
            return std::accumulate(all.begin() + 1, all.end(), all[0], function);
          }};
}

/// `function` keeps the reduced axes.
Spelling reduction(std::string_view names, at::Tensor (*function)(X, const Shape&)) {
  return {names, [=](Op op) {
            Shape axes = op.integers("axes", 1);
            // The operator's steps before and after the sum still apply.
            if (axes.empty() && op.flag("noop_with_empty_axes")) return function(op[0].unsqueeze(0), {0}).squeeze(0);
            for (int64_t axis = 0; op.integers("axes", 1).empty() && axis < op[0].dim(); ++axis) axes.push_back(axis);
            const at::Tensor result = function(op[0], axes).to(op[0].scalar_type());
            return op.flag("keepdims", true) ? result : result.squeeze(axes);
          }};
}

at::Tensor position_of_extreme(Op op) {
  const int64_t axis = op.axis(0);
  const bool from_end = op.flag("select_last_index");
  const at::Tensor x = from_end ? op[0].flip(axis) : op[0];
  const bool keeps = op.flag("keepdims", true);
  const at::Tensor found = op.node.op == "ArgMax" ? x.argmax(axis, keeps) : x.argmin(axis, keeps);
  return from_end ? x.size(axis) - 1 - found : found;
}

Datum clip(Op op) {
  if (op.opset < 11) return op[0].clamp(op.real("min", -INFINITY), op.real("max", INFINITY));
  Datum result = op.inputs.at(0);
  if ((op.has(1) && !op.is_constant(1)) || (op.has(2) && !op.is_constant(2))) {
    return at::clamp(op[0], std::optional(op.optional(1)), std::optional(op.optional(2)));
  }
  const auto limit = [&](size_t input) { return op.has(input) ? std::optional(op[input].item()) : std::nullopt; };
  const std::optional<at::Scalar> low = limit(1);
  const std::optional<at::Scalar> high = limit(2);
  if (!low && !high) return result;
  result.tensor = op[0].clamp(low, high);
  result.transposed.reset();
  result.shape_of.reset();
  if (!result.limits) return result;
  // Between QuantizeLinear and DequantizeLinear, this is how a narrower type is written.
  for (int64_t* end : {&result.limits->min, &result.limits->max}) {
    if (low) *end = std::max(*end, low->toLong());
    if (high) *end = std::min(*end, high->toLong());
  }
  return result;
}

at::Tensor hard_sigmoid(Op op) {
  const double slope = op.real("alpha", 0.2);
  const double offset = op.real("beta", 0.5);
  if (static_cast<float>(slope) == 1.0F / 6 && offset == 0.5) return at::hardsigmoid(op[0]);
  return (op[0] * slope + offset).clamp(0, 1);
}

at::Tensor prelu(Op op) {
  if (op[1].numel() == 1 && op.is_constant(1)) return at::leaky_relu(op[0], op[1].item());
  return op[0].relu() + op[0].clamp_max(0) * op[1];
}

at::Tensor shrink(Op op) {
  const at::Tensor moved = op[0] - op[0].sign() * op.real("bias", 0);
  return at::where(op[0].abs() > op.real("lambd", 0.5), moved, 0).to(op[0].scalar_type());
}

/// Before opset 13, all axes from the given one count as one.
Spelling across_axis(std::string_view names, at::Tensor (*function)(X, int64_t)) {
  return {names, [=](Op op) {
            const int64_t axis = op.axis(op.opset < 13 ? 1 : -1);
            if (op.opset >= 13 || axis == op[0].dim() - 1) return function(op[0], axis);
            return function(op[0].flatten(axis), axis).reshape(op[0].sizes());
          }};
}

at::Tensor hardmax(X x, int64_t axis) {
  return x.argmax(axis, true).eq(along(at::arange(x.size(axis)), axis, x)).to(at::kFloat);
}

at::Tensor running_sum(Op op) {
  const auto axis = op.constant(1).item<int64_t>();
  const at::Tensor x = op.flag("reverse") ? op[0].flip(axis) : op[0];
  const at::Tensor sums = op.flag("exclusive") ? x.cumsum(axis) - x : x.cumsum(axis);
  return (op.flag("reverse") ? sums.flip(axis) : sums).to(x.scalar_type());
}

Tensors top_k(Op op) {
  const auto [values, indices] = op[0].topk(op.integers("k", 1).at(0), op.axis(-1), op.flag("largest", true));
  return {values, indices};
}

Datum cast(Op op) {
  const int64_t code = op.integer("to");
  const at::ScalarType type = scalar_type(code);
  Datum result = op[0].to(at::isFloatingType(type) ? at::kFloat : type);
  result.limits = limits_of(code);
  const bool is_packed = result.limits && result.limits->max < std::numeric_limits<int8_t>::max();
  op.supported_if(!is_packed, "a type of fewer than 8 bits");
  return result;
}

}  // namespace

Spellings elementwise_spellings() {
  using Axes = const Shape&;
  return {
      binary("Add Sum", [](X a, X b) { return a + b; }),
      binary("Sub", [](X a, X b) { return a - b; }),
      binary("Mul", at::mul),
      binary("Div", [](X a, X b) { return a.is_floating_point() ? a / b : at::div(a, b, "trunc"); }),
      binary("Pow", [](X a, X b) { return at::pow(a, b).to(a.scalar_type()); }),
      binary("Max", at::maximum),
      binary("Min", at::minimum),
      binary("Equal", at::eq),
      binary("Less", at::lt),
      binary("LessOrEqual", at::le),
      binary("Greater", at::gt),
      binary("GreaterOrEqual", at::ge),
      binary("And BitwiseAnd", at::bitwise_and),
      binary("Or BitwiseOr", at::bitwise_or),
      binary("Xor BitwiseXor", at::bitwise_xor),
      {"Mod", [](Op op) { return op.flag("fmod") ? at::fmod(op[0], op[1]) : at::remainder(op[0], op[1]); }},
      {"Mean", [](Op op) { return at::stack(at::broadcast_tensors(op.all())).mean(0); }},
      {"Where", [](Op op) { return at::where(op[0], op[1], op[2]); }},
      {"Cast", cast},
      {"CastLike", [](Op op) { return op[0].to(op[1].scalar_type()); }},

      unary("Not BitwiseNot", at::bitwise_not),
      unary("Neg", at::neg),
      unary("Abs", at::abs),
      unary("Sign", at::sign),
      unary("Floor", at::floor),
      unary("Ceil", at::ceil),
      unary("Round", at::round),
      unary("Reciprocal", at::reciprocal),
      unary("Sqrt", at::sqrt),
      unary("Exp", at::exp),
      unary("Log", at::log),
      unary("Erf", at::erf),
      unary("Sin", at::sin),
      unary("Cos", at::cos),
      unary("Tan", at::tan),
      unary("Sinh", at::sinh),
      unary("Cosh", at::cosh),
      unary("Tanh", at::tanh),
      unary("IsNaN", at::isnan),
      {"IsInf",
       [](Op op) {
         return (op[0].isposinf() & op.flag("detect_positive", true)) |
                (op[0].isneginf() & op.flag("detect_negative", true));
       }},

      unary("Relu", at::relu),
      unary("Sigmoid", at::sigmoid),
      unary("HardSwish", at::hardswish),
      unary("Mish", at::mish),
      unary("Softplus", [](X x) { return at::softplus(x); }),
      unary("Softsign", [](X x) { return x / (x.abs() + 1); }),
      {"Clip", clip},
      {"HardSigmoid", hard_sigmoid},
      {"PRelu", prelu},
      {"Shrink", shrink},
      {"LeakyRelu", [](Op op) { return at::leaky_relu(op[0], op.real("alpha", 0.01)); }},
      {"ThresholdedRelu", [](Op op) { return at::threshold(op[0], op.real("alpha", 1), 0); }},
      {"Elu", [](Op op) { return at::elu(op[0], op.real("alpha", 1)); }},
      {"Celu", [](Op op) { return at::celu(op[0], op.real("alpha", 1)); }},
      {"Selu", [](Op op) { return at::elu(op[0], op.real("alpha", 1.67326319), op.real("gamma", 1.05070102)); }},
      {"Gelu com.microsoft.Gelu", [](Op op) { return at::gelu(op[0], op.text("approximate", "none")); }},
      {"Swish", [](Op op) { return op[0] * (op[0] * op.real("alpha", 1)).sigmoid(); }},
      across_axis("Softmax", [](X x, int64_t axis) { return x.softmax(axis); }),
      across_axis("LogSoftmax", [](X x, int64_t axis) { return x.log_softmax(axis); }),
      across_axis("Hardmax", hardmax),

      reduction("ReduceSum", [](X x, Axes axes) { return x.sum(axes, true); }),
      reduction("ReduceMean", [](X x, Axes axes) { return x.to(at::kFloat).mean(axes, true); }),
      reduction("ReduceMax", [](X x, Axes axes) { return x.amax(axes, true); }),
      reduction("ReduceMin", [](X x, Axes axes) { return x.amin(axes, true); }),
      reduction("ReduceL1", [](X x, Axes axes) { return x.abs().sum(axes, true); }),
      reduction("ReduceL2", [](X x, Axes axes) { return x.pow(2).sum(axes, true).sqrt(); }),
      reduction("ReduceSumSquare", [](X x, Axes axes) { return x.pow(2).sum(axes, true); }),
      reduction("ReduceLogSum", [](X x, Axes axes) { return x.sum(axes, true).log(); }),
      reduction("ReduceLogSumExp", [](X x, Axes axes) { return x.logsumexp(axes, true); }),
      reduction("ReduceProd",
                [](X x, Axes axes) {
                  return std::accumulate(axes.begin(), axes.end(), x,
                                         [](X y, int64_t axis) { return y.prod(axis, true); });
                }),
      {"ArgMax ArgMin", position_of_extreme},
      {"CumSum", running_sum},
      {"TopK", top_k},
  };
}

}  // namespace itc::frontend::onnx_import
