#include <cmath>
#include <limits>
#include <numbers>

#include "frontend/operators/table.hpp"

namespace itc::frontend {
namespace {

using enum hir::Function;
using hir::Formula;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kSeluAlpha = 1.6732632423543772;
constexpr double kSeluScale = 1.0507009873554805;

Value evaluated(const Call& call, const Formula& formula) {
  return emit(hir::Unary{formula}, {cast(call[0], call.results[0].scalar_type())});
}

Rule fixed(std::string_view names, const Formula& formula, const char* layer = nullptr) {
  return {names, [=](Call& call) {
            if (layer != nullptr) call.describe(layer);
            return evaluated(call, formula);
          }};
}

Value hardtanh(Call& call) {
  const double low = call.real("min_val", 0);
  const double high = call.real("max_val", 6);
  call.describe("Hardtanh", {{"min_val", low}, {"max_val", high}});
  if (low == 0 && high == 6) call.describe("ReLU6");
  return evaluated(call, {{Clamp, low, high}});
}

Value clamp(Call& call) {
  Value x = cast(call[0], call.results[0].scalar_type());
  const Value low = call.value("min");
  const Value high = call.value("max");
  const auto is_number = [](const Value& limit) {
    return !limit.defined() || (limit.is_constant() && limit.rank() == 0);
  };
  if (is_number(low) && is_number(high))
    return unary(x, Clamp, call.real("min", -kInfinity), call.real("max", kInfinity));
  if (low.defined()) x = maximum(x, low);
  return high.defined() ? minimum(x, high) : x;
}

Value leaky_relu(Call& call) {
  const double slope = call.has("lower") ? (call.real("lower") + call.real("upper")) / 2 : call.real("negative_slope");
  call.describe("LeakyReLU", {{"negative_slope", slope}});
  return evaluated(call, {{LeakyRelu, slope}});
}

Value prelu(Call& call) {
  const Value x = call[0];
  Value slopes = call[1];
  call.describe("PReLU", {{"num_parameters", slopes.count()}});
  if (slopes.count() == 1 && slopes.is_constant()) return unary(x, LeakyRelu, slopes.example.item<double>());
  if (call.name() == "prelu" && x.rank() > 1) {
    Shape shape(x.rank() - 1, 1);
    shape[0] = -1;
    slopes = reshape(slopes, shape);
  }
  return maximum(x, 0) + minimum(x, 0) * slopes;
}

Value elu(Call& call) {
  const double alpha = call.real("alpha");
  call.describe(call.name() == "elu" ? "ELU" : "CELU", {{"alpha", alpha}});
  Formula formula = {{Elu, alpha, call.name() == "elu" ? call.real("input_scale") : 1 / alpha}};
  if (call.real("scale", 1) != 1) formula.push_back({Linear, call.real("scale"), 0, 1});
  return evaluated(call, formula);
}

Value gelu(Call& call) {
  call.describe("GELU", {{"approximate", call.text("approximate")}});
  return evaluated(call, {{call.text("approximate") == "tanh" ? GeluTanh : Gelu}});
}

Value power(Call& call) {
  const Value base = cast(call[0], call.results[0].scalar_type());
  const Value exponent = call[1];
  if (exponent.is_constant() && exponent.count() == 1) {
    return reshape(unary(base, Pow, exponent.example.item<double>()), call.shape());
  }
  supported_if(base.is_constant() && base.example.gt(0).all().item<bool>(),
               "either the exponent must be one constant, or the base constant and positive");
  return unary(exponent * unary(cast(base, at::kFloat), Log), Exp);
}

Value round(Call& call) {
  const double unit = std::pow(10.0, call.real("decimals"));
  if (unit == 1) return evaluated(call, {{Round}});
  call.tolerance = 1 / unit;
  return evaluated(call, {{Linear, unit}, {Round, 0, 0, 1}, {Linear, 1 / unit, 0, 2}});
}

Value logit(Call& call) {
  const double margin = call.real("eps", 0);
  return evaluated(call, {{Clamp, margin, 1 - margin}, {Linear, -1, 1, 1}, {Div, 0, 0, 1, 2}, {Log, 0, 0, 3}});
}

}  // namespace

Rules activation_rules() {
  using std::numbers::ln10, std::numbers::ln2;
  return {
      fixed("relu", {{Clamp, 0, kInfinity}}, "ReLU"),
      {"relu6 hardtanh", hardtanh},
      {"clamp clip clamp_min clamp_max", clamp},
      {"leaky_relu rrelu rrelu_with_noise", leaky_relu},
      {"prelu _prelu_kernel", prelu},
      {"elu celu", elu},
      fixed("selu", {{Elu, kSeluAlpha, 1}, {Linear, kSeluScale, 0, 1}}, "SELU"),
      {"gelu", gelu},
      fixed("silu", {{Silu}}, "SiLU"),
      fixed("mish", {{Mish}}),
      fixed("sigmoid", {{Sigmoid}}),
      fixed("tanh", {{Tanh}}),
      fixed("hardswish", {{HardSwish}}),
      fixed("hardsigmoid", {{HardSigmoid}}),
      {"softplus", [](Call& c) { return evaluated(c, {{Softplus, c.real("beta"), c.real("threshold")}}); }},
      fixed("log_sigmoid log_sigmoid_forward", {{Linear, -1}, {Softplus, 1, 20, 1}, {Linear, -1, 0, 2}}),
      {"softshrink",
       [](Call& c) { return evaluated(c, {{Clamp, -c.real("lambd"), c.real("lambd")}, {Sub, 0, 0, 0, 1}}); }},
      {"hardshrink", [](Call& c) { return where(less(c[1], unary(c[0], Abs)), c[0], 0); }},
      {"threshold", [](Call& c) { return where(less(c[1], c[0]), c[0], c[2]); }},
      {"glu",
       [](Call& c) {
         const int64_t axis = c.integer("dim");
         const int64_t half = c[0].size(axis) / 2;
         return slice(c[0], axis, 0, half) * unary(slice(c[0], axis, half, half), Sigmoid);
       }},
      {"neg", [](Call& c) { return c[0] * -1; }},
      fixed("abs", {{Abs}}),
      fixed("exp", {{Exp}}),
      fixed("exp2", {{Linear, ln2}, {Exp, 0, 0, 1}}),
      fixed("expm1", {{Exp}, {Linear, 1, -1, 1}}),
      fixed("log", {{Log}}),
      fixed("log2", {{Log}, {Linear, 1 / ln2, 0, 1}}),
      fixed("log10", {{Log}, {Linear, 1 / ln10, 0, 1}}),
      fixed("log1p", {{Linear, 1, 1}, {Log, 0, 0, 1}}),
      {"logit", logit},
      fixed("sqrt", {{Sqrt}}),
      fixed("rsqrt", {{Rsqrt}}),
      fixed("reciprocal", {{Reciprocal}}),
      {"pow", power},
      fixed("sin", {{Sin}}),
      fixed("cos", {{Cos}}),
      fixed("tan", {{Sin}, {Cos}, {Div, 0, 0, 1, 2}}),
      fixed("sinh", {{Exp}, {Reciprocal, 0, 0, 1}, {Sub, 0, 0, 1, 2}, {Linear, 0.5, 0, 3}}),
      fixed("cosh", {{Exp}, {Reciprocal, 0, 0, 1}, {Add, 0, 0, 1, 2}, {Linear, 0.5, 0, 3}}),
      fixed("erf", {{Erf}}),
      fixed("erfc", {{Erf}, {Linear, -1, 1, 1}}),
      fixed("sign sgn", {{Sign}}),
      fixed("floor", {{Floor}}),
      fixed("ceil", {{Ceil}}),
      fixed("trunc", {{Trunc}}),
      fixed("frac", {{Trunc}, {Sub, 0, 0, 0, 1}}),
      {"round", round},
  };
}

}  // namespace itc::frontend
