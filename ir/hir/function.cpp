#include "ir/hir/function.hpp"

#include <ATen/ATen.h>

#include <cmath>

#include "ir/error.hpp"

namespace itc::hir {
namespace {

struct Entry {
  std::string_view name;
  at::Tensor (*apply)(const at::Tensor& x, const at::Tensor& y, double p, double q);
};

at::Tensor clamp(const at::Tensor& x, double low, double high) {
  if (low == 0 && std::isinf(high)) return at::relu(x);
  return at::clamp(x, low, high);
}

#define ITC_FUNCTION(id, name, expression)                                                                            \
  case Function::id:                                                                                                  \
    return {                                                                                                          \
      name, []([[maybe_unused]] const at::Tensor& x, [[maybe_unused]] const at::Tensor& y, [[maybe_unused]] double p, \
               [[maybe_unused]] double q) { return (expression); }                                                    \
    }

Entry entry_of(Function function) {
  switch (function) {
    ITC_FUNCTION(Linear, "linear", x * p + q);
    ITC_FUNCTION(Clamp, "clamp", clamp(x, p, q));
    ITC_FUNCTION(LeakyRelu, "leaky_relu", at::leaky_relu(x, p));
    ITC_FUNCTION(Elu, "elu", at::elu(x, p, 1, q));
    ITC_FUNCTION(Gelu, "gelu", at::gelu(x));
    ITC_FUNCTION(GeluTanh, "gelu_tanh", at::gelu(x, "tanh"));
    ITC_FUNCTION(Silu, "silu", at::silu(x));
    ITC_FUNCTION(Mish, "mish", at::mish(x));
    ITC_FUNCTION(Sigmoid, "sigmoid", at::sigmoid(x));
    ITC_FUNCTION(Tanh, "tanh", at::tanh(x));
    ITC_FUNCTION(HardSwish, "hardswish", at::hardswish(x));
    ITC_FUNCTION(HardSigmoid, "hardsigmoid", at::hardsigmoid(x));
    ITC_FUNCTION(Softplus, "softplus", at::softplus(x, p, q));
    ITC_FUNCTION(Abs, "abs", at::abs(x));
    ITC_FUNCTION(Exp, "exp", at::exp(x));
    ITC_FUNCTION(Log, "log", at::log(x));
    ITC_FUNCTION(Sqrt, "sqrt", at::sqrt(x));
    ITC_FUNCTION(Rsqrt, "rsqrt", at::rsqrt(x));
    ITC_FUNCTION(Reciprocal, "reciprocal", at::reciprocal(x));
    ITC_FUNCTION(Pow, "pow", at::pow(x, p));
    ITC_FUNCTION(Sin, "sin", at::sin(x));
    ITC_FUNCTION(Cos, "cos", at::cos(x));
    ITC_FUNCTION(Erf, "erf", at::erf(x));
    ITC_FUNCTION(Sign, "sign", at::sign(x));
    ITC_FUNCTION(Floor, "floor", at::floor(x));
    ITC_FUNCTION(Ceil, "ceil", at::ceil(x));
    ITC_FUNCTION(Round, "round", at::round(x));
    ITC_FUNCTION(Trunc, "trunc", at::trunc(x));
    ITC_FUNCTION(Add, "add", x + y);
    ITC_FUNCTION(Sub, "sub", x - y);
    ITC_FUNCTION(Mul, "mul", x * y);
    ITC_FUNCTION(Div, "div", x / y);
    ITC_FUNCTION(Max, "max", at::maximum(x, y));
    ITC_FUNCTION(Min, "min", at::minimum(x, y));
  }
  throw InternalError("unknown function {}", static_cast<int>(function));
}

#undef ITC_FUNCTION

}  // namespace

std::string_view name_of(Function function) { return entry_of(function).name; }

at::Tensor compute(const Step& step, const at::Tensor& x, const at::Tensor& y) {
  return entry_of(step.function).apply(x, y, step.p, step.q);
}

at::Tensor compute(const Formula& formula, const at::Tensor& x) {
  std::vector<at::Tensor> operands{x};
  for (const Step& step : formula) operands.push_back(compute(step, operands[step.x], operands[step.y]));
  return operands.back();
}

}  // namespace itc::hir
