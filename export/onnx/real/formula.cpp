#include "export/onnx/real/formula.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/error.hpp"

namespace itc::onnx_export {
namespace {

using hir::Function;

/// Whether the step turns integers into integers or fractions, which ONNX Runtime can do in float64.
bool is_arithmetic(const hir::Step& step) {
  using enum Function;
  constexpr std::array kFunctions = {Linear, Clamp, Abs, Pow, Sign, Floor, Ceil, Round, Trunc};
  return hir::reads_two_operands(step.function) || std::ranges::count(kFunctions, step.function) > 0;
}

}  // namespace

Id clamp_real(Builder& builder, Id x, double low, double high, at::ScalarType type) {
  if (std::isinf(low) && std::isinf(high)) return x;
  if (low == 0 && std::isinf(high)) return builder.add("Relu", {x});
  constexpr double kLargest = std::numeric_limits<float>::max();
  return builder.add(
      "Clip", {x, builder.scalar(std::max(low, -kLargest), type), builder.scalar(std::min(high, kLargest), type)});
}

Id write_step(Builder& builder, const hir::Step& step, Id x, Id y, at::ScalarType type) {
  const auto of_x = [&](std::string_view op, int opset = 0, std::vector<Attribute> attributes = {}) {
    builder.need_opset(opset);
    return builder.add(op, {x}, std::move(attributes));
  };
  const auto times = [&](Id value, double factor) {
    return factor == 1 ? value : builder.add("Mul", {value, builder.scalar(factor, type)});
  };
  const auto alpha = static_cast<float>(step.p);
  switch (step.function) {
    case Function::Linear:
      return step.q == 0 ? times(x, step.p) : builder.add("Add", {times(x, step.p), builder.scalar(step.q, type)});
    case Function::Clamp: return clamp_real(builder, x, step.p, step.q, type);
    case Function::LeakyRelu: return of_x("LeakyRelu", 0, {{"alpha", alpha}});
    case Function::Elu: {
      if (step.q == 1) return of_x("Elu", 0, {{"alpha", alpha}});
      const Id below = builder.add("Sub", {builder.add("Exp", {times(x, step.q)}), builder.scalar(1)});
      return builder.add("Where", {builder.add("Greater", {x, builder.scalar(0)}), x, times(below, step.p)});
    }
    case Function::Gelu: return of_x("Gelu", 20);
    case Function::GeluTanh: return of_x("Gelu", 20, {{"approximate", "tanh"}});
    case Function::Silu: return builder.add("Mul", {x, of_x("Sigmoid")});
    case Function::Mish: return of_x("Mish", 18);
    case Function::Sigmoid: return of_x("Sigmoid");
    case Function::Tanh: return of_x("Tanh");
    case Function::HardSwish: return of_x("HardSwish", 14);
    case Function::HardSigmoid: return of_x("HardSigmoid", 0, {{"alpha", 1.0F / 6}, {"beta", 0.5F}});
    case Function::Softplus: {
      const Id scaled = times(x, step.p);
      const Id smooth = times(builder.add("Softplus", {scaled}), 1 / step.p);
      constexpr double kLinearInFloat = 17;  // From here on the two branches round to the same float.
      if (step.q >= kLinearInFloat) return smooth;
      return builder.add("Where", {builder.add("Greater", {scaled, builder.scalar(step.q)}), x, smooth});
    }
    case Function::Abs: return of_x("Abs");
    case Function::Exp: return of_x("Exp");
    case Function::Log: return of_x("Log");
    case Function::Sqrt: return of_x("Sqrt");
    case Function::Rsqrt: return builder.add("Reciprocal", {of_x("Sqrt")});
    case Function::Reciprocal: return of_x("Reciprocal");
    case Function::Pow: return builder.add("Pow", {x, builder.scalar(step.p, type)});
    case Function::Sin: return of_x("Sin");
    case Function::Cos: return of_x("Cos");
    case Function::Erf: return of_x("Erf");
    case Function::Sign: return of_x("Sign");
    case Function::Floor: return of_x("Floor");
    case Function::Ceil: return of_x("Ceil");
    case Function::Round: return of_x("Round");
    case Function::Trunc: return builder.add("Mul", {of_x("Sign"), builder.add("Floor", {of_x("Abs")})});
    case Function::Add: return builder.add("Add", {x, y});
    case Function::Sub: return builder.add("Sub", {x, y});
    case Function::Mul: return builder.add("Mul", {x, y});
    case Function::Div: return builder.add("Div", {x, y});
    case Function::Max: return builder.add(type == at::kBool ? "Or" : "Max", {x, y});
    case Function::Min: return builder.add(type == at::kBool ? "And" : "Min", {x, y});
  }
  throw InternalError("no ONNX for the function {}", hir::name_of(step.function));
}

Id write_formula(Builder& builder, const hir::Formula& formula, Id x, at::ScalarType type) {
  const bool is_real = type == at::kFloat;
  const at::ScalarType work_type = !is_real && std::ranges::all_of(formula, is_arithmetic) ? at::kDouble : at::kFloat;
  std::vector<Id> operands{is_real ? x : builder.cast(x, work_type)};
  for (const hir::Step& step : formula) {
    operands.push_back(write_step(builder, step, operands[step.x], operands[step.y], work_type));
  }
  return is_real ? operands.back() : builder.cast(builder.add("Round", {operands.back()}), type);
}

}  // namespace itc::onnx_export
