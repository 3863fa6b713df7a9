#include "lowering/lower/integer_formulas.hpp"

#include <cmath>

#include "ir/error.hpp"

namespace itc::lowering {
namespace {

/// An operand of a formula: a line of stored integers, which is computed only once a step needs it as integers.
struct Term {
  Operand x;
  Line line;
};

class IntegerSteps {
 public:
  IntegerSteps(Builder& builder, const Operand& x)
      : builder_(builder), count_(element_count(x.layout.stored_shape())) {}

  Term apply(const hir::Step& step, const Term& a, const Term& b) {
    using enum hir::Function;
    switch (step.function) {
      case Linear: return {a.x, {a.line.slope * step.p, a.line.intercept * step.p + step.q}};
      case Floor: return {rounded({a.x, {a.line.slope, a.line.intercept - 0.5}})};
      case Clamp: return {clamped(exact(a), step.p, step.q)};
      case Sign: return {clamped(exact(a), -1, 1)};
      case Abs: return {product(exact(a), clamped(exact(a), -1, 1))};
      case Mul: return {product(exact(a), exact(b))};
      case Add:
      case Sub: return {sum(exact(a), exact(b), step.function == Add ? 1 : -1)};
      case Pow: return {power(exact(a), step.p)};
      default: return {exact(a, step.function == Round || step.function == Ceil || step.function == Trunc)};
    }
  }

  Operand rounded(const Term& term) {
    if (term.line.slope == 1 && term.line.intercept == 0) return builder_.converted(term.x, Quantizer::integers());
    return builder_.rescaled(term.x, {.inner = count_}, {&term.line, 1}, Quantizer::integers());
  }

 private:
  Operand exact(const Term& term, bool is_supported = true) {
    if (!is_supported || std::fmod(term.line.slope, 1) != 0 || std::fmod(term.line.intercept, 1) != 0) {
      throw UserError(
          "layer {} needs a table of integers whose range is unknown; convert them to float first, or clamp them to "
          "at most 65536 values",
          builder_.layer());
    }
    return rounded(term);
  }

  Operand clamped(const Operand& x, double low, double high) {
    const Quantizer all = Quantizer::integers();
    const auto limit = [&](double value) { return static_cast<int32_t>(std::clamp<double>(value, all.min, all.max)); };
    return builder_.converted(x, {.min = limit(low), .max = limit(high)});
  }

  Operand product(const Operand& a, const Operand& b) {
    return builder_.emit(lir::Multiply{{count_}, {0, {1}}, {0, {1}}}, {a.tensor, b.tensor}, {}, a.layout);
  }

  Operand sum(const Operand& a, const Operand& b, int32_t sign) {
    return builder_.emit(lir::Add{{count_}, {0, {1}}, {0, {1}}, 1, sign}, {a.tensor, b.tensor}, {}, a.layout);
  }

  Operand power(const Operand& x, double exponent) {
    Operand result = exact({x}, exponent >= 1 && exponent < 32 && std::fmod(exponent, 1) == 0);
    for (int i = 1; i < exponent; ++i) result = product(result, x);
    return result;
  }

  Builder& builder_;
  int64_t count_;
};

}  // namespace

Operand emit_integer_formula(Builder& builder, const Operand& x, const hir::Formula& formula) {
  IntegerSteps steps(builder, x);
  std::vector<Term> terms{{x}};
  for (const hir::Step& step : formula) terms.push_back(steps.apply(step, terms[step.x], terms[step.y]));
  return steps.rounded(terms.back());
}

}  // namespace itc::lowering
