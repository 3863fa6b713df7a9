#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <string_view>
#include <vector>

namespace itc::hir {

/// The scalar functions that tables are made of. `p` and `q` are a Step's parameters.
enum class Function : uint8_t {
  Linear,     ///< p * x + q
  Clamp,      ///< From p to q, which may be infinite: ReLU, ReLU6, hardtanh.
  LeakyRelu,  ///< Slope p.
  Elu,        ///< x > 0 ? x : p * (exp(q * x) - 1)
  Gelu,
  GeluTanh,
  Silu,
  Mish,
  Sigmoid,
  Tanh,
  HardSwish,
  HardSigmoid,
  Softplus,  ///< Beta p, threshold q.
  Abs,
  Exp,
  Log,
  Sqrt,
  Rsqrt,
  Reciprocal,
  Pow,  ///< x to the power p.
  Sin,
  Cos,
  Erf,
  Sign,
  Floor,
  Ceil,
  Round,
  Trunc,
  // These read two operands.
  Add,
  Sub,
  Mul,
  Div,
  Max,
  Min,
};

[[nodiscard]] constexpr bool reads_two_operands(Function function) { return function >= Function::Add; }

/// One step of a formula in one variable. Operand 0 is the variable, and operand k is the result of the k-th step.
struct Step {
  Function function = Function::Linear;
  double p = 0;
  double q = 0;
  int x = 0;
  int y = 0;
  bool operator==(const Step&) const = default;
};

/// Its value is that of the last step.
using Formula = std::vector<Step>;

[[nodiscard]] std::string_view name_of(Function function);
[[nodiscard]] at::Tensor compute(const Step& step, const at::Tensor& x, const at::Tensor& y = {});
[[nodiscard]] at::Tensor compute(const Formula& formula, const at::Tensor& x);

}  // namespace itc::hir
