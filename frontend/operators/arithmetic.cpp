#include <ATen/ATen.h>

#include "frontend/operators/table.hpp"

namespace itc::frontend {
namespace {

using hir::Function;
using enum hir::Compare::Relation;

Value other(const Call& call, size_t position) { return scaled(call[position], call.scalar("alpha", 1)); }

Value truth(const Value& x) { return cast(x, at::kBool); }

/// a / b rounded by Floor or Trunc.
Value rounded_quotient(const Value& a, const Value& b, Function rounding) {
  if (a.type() == at::kFloat || b.type() == at::kFloat) return unary(a / b, rounding);
  supported_if(b.is_constant() && b.count() == 1 && b.example.item<int64_t>() > 0,
               "integers can only be divided by one positive constant");
  // Half a unit keeps exact multiples clear of the rounding error of the reciprocal.
  const double unit = 1 / b.example.item<double>();
  if (rounding == Function::Floor)
    return emit(hir::Unary{{{Function::Linear, unit, unit / 2}, {rounding, 0, 0, 1}}}, {a});
  const hir::Formula toward_zero = {{Function::Abs},
                                    {Function::Linear, unit, unit / 2, 1},
                                    {Function::Floor, 0, 0, 2},
                                    {Function::Sign},
                                    {Function::Mul, 0, 0, 3, 4}};
  return emit(hir::Unary{toward_zero}, {a});
}

Value divide(Call& call) {
  const std::string mode = call.name() == "floor_divide" ? "floor" : call.text("rounding_mode");
  if (mode.empty()) return call[0] / call[1];
  call.tolerance = 1;
  return reshape(rounded_quotient(call[0], call[1], mode == "floor" ? Function::Floor : Function::Trunc), call.shape());
}

Value remainder(Call& call) {
  call.tolerance = call[1].example.abs().max().item<double>();
  return call[0] -
         rounded_quotient(call[0], call[1], call.name() == "fmod" ? Function::Trunc : Function::Floor) * call[1];
}

/// A rule for a bitwise operator, which on booleans is a logical one.
Rule logical(std::string_view names, Value (*combine)(const Value&, const Value&)) {
  return {names, [=](Call& call) {
            supported_if(call.name().starts_with("logical") || call.results[0].scalar_type() == at::kBool,
                         "only booleans can be combined bit by bit");
            return combine(truth(call[0]), call.has("other") ? truth(call[1]) : Value());
          }};
}

/// Quantized values are always finite.
Rule never_finds(std::string_view names) {
  return {names, [](Call& call) {
            call.results[0].fill_(call.name() == "isfinite");
            return Value(call.results[0].clone());
          }};
}

}  // namespace

Rules arithmetic_rules() {
  return {
      {"add", [](Call& c) { return c[0] + other(c, 1); }},
      {"sub", [](Call& c) { return c[0] - other(c, 1); }},
      {"rsub", [](Call& c) { return c[1] - other(c, 0); }},
      {"mul", [](Call& c) { return c[0] * c[1]; }},
      {"div floor_divide", divide},
      {"remainder fmod", remainder},
      {"maximum fmax", [](Call& c) { return maximum(c[0], c[1]); }},
      {"minimum fmin", [](Call& c) { return minimum(c[0], c[1]); }},
      {"addcmul", [](Call& c) { return c[0] + scaled(c[1] * c[2], c.scalar("value", 1)); }},
      {"addcdiv", [](Call& c) { return c[0] + scaled(c[1] / c[2], c.scalar("value", 1)); }},
      {"lerp", [](Call& c) { return c[0] + (c[1] - c[0]) * c[2]; }},
      {"hypot", [](Call& c) { return unary(c[0] * c[0] + c[1] * c[1], Function::Sqrt); }},
      {"logaddexp", [](Call& c) { return c[0] + unary(c[1] - c[0], Function::Softplus, 1, 20); }},
      {"eq", [](Call& c) { return compare(Equal, c[0], c[1]); }},
      {"ne", [](Call& c) { return compare(NotEqual, c[0], c[1]); }},
      {"lt", [](Call& c) { return compare(Less, c[0], c[1]); }},
      {"le", [](Call& c) { return compare(LessOrEqual, c[0], c[1]); }},
      {"gt", [](Call& c) { return compare(Less, c[1], c[0]); }},
      {"ge", [](Call& c) { return compare(LessOrEqual, c[1], c[0]); }},
      logical("logical_and bitwise_and", minimum),
      logical("logical_or bitwise_or", maximum),
      logical("logical_xor bitwise_xor", [](const Value& a, const Value& b) { return compare(NotEqual, a, b); }),
      logical("logical_not bitwise_not", [](const Value& a, const Value&) { return logical_not(a); }),
      {"where", [](Call& c) { return where(c[0], c[1], c[2]); }, [](const Call& c) { return c.has("other"); }},
      {"masked_fill", [](Call& c) { return where(c[1], cast(c[2], c[0].type()), c[0]); }},
      {"tril triu",
       [](Call& c) {
         return where(c.run_with({{"self", at::ones({c[0].size(-2), c[0].size(-1)}, at::kBool)}}), c[0], false);
       }},
      never_finds("isnan isinf isposinf isneginf isfinite"),
      {"nan_to_num",
       [](Call& c) {
         c.results[0].copy_(c[0].example);
         return c[0];
       }},
  };
}

}  // namespace itc::frontend
