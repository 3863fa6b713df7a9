#include "export/onnx/integer/nonlinear.hpp"

#include <ATen/ATen.h>

#include "export/onnx/integer/products.hpp"

namespace itc::onnx_export {
namespace {

constexpr Bounds kInt16{-32768, 32767};

Term look_up(const lir::Table& op, const at::Tensor& entries, const Term& x) {
  const Term distance = clamp(x, {op.first, op.last}) - op.first;
  const at::Tensor wide = entries.to(at::kInt);
  const Term table = Term::constant(*x.builder, wide);
  if (op.step_bits == 0) return table.gathered(0, distance);
  const Term index = distance >> op.step_bits;
  const Term fraction = (distance - (index << op.step_bits)).assuming({0, (int64_t{1} << op.step_bits) - 1});
  const Term next = Term::constant(*x.builder, at::cat({wide.slice(0, 1), wide.slice(0, -1)})).gathered(0, index);
  const Term base = table.gathered(0, index);
  return (base + round_shift((next - base) * fraction, op.step_bits)).assuming(table.bounds);
}

/// `r << k` in the terms of lir::Normalize.
Term scaled_inverse_root(Term v) {
  constexpr int64_t kRootLimit = int64_t{1} << 31;
  Term power = v.scalar(1);
  for (int k = 16; k > 0; k /= 2) {
    const Term factor = select(test("Less", v, int64_t{1} << (62 - 2 * k)), v.scalar(int64_t{1} << k), v.scalar(1));
    v = (v * (factor * factor)).assuming({1, (int64_t{1} << 62) - 1});
    power = power * factor;
  }
  // Newton's steps from above never pass the root's floor, and five bring an error of a factor of 2 below 1.
  Term root = v.scalar(kRootLimit);
  for (int step = 0; step < 5; ++step) root = ((root + v / root) >> 1).assuming({kRootLimit / 2, kRootLimit});
  root = (root - to_term(*v.builder, test("Greater", root * root - v, 0))).assuming({kRootLimit / 2, kRootLimit});
  return v.scalar(int64_t{1} << 46) / root * power;
}

/// The next h and, for an LSTM, c.
std::vector<Term> step(const lir::Recurrent& op, const IntegerSite& site, const Term& p,
                       const std::vector<Term>& state) {
  const auto saturate = [](const Term& v) { return clamp(v, kInt16); };
  const auto shift_down = [](const Term& v, int bits) {
    return shift_and_clamp(v, (int64_t{1} << bits) >> 1, bits, 0, kInt16);
  };
  const auto sigmoid = [&](const Term& v) {
    return look_up({-32768, 32767, lir::Recurrent::kTableStepBits}, site.elements(2), v);
  };
  const auto tanh = [&](const Term& v) { return sigmoid(v * 2) * 2 - 32768; };
  const auto gate = [&](const Term& gates, int64_t k) { return gates.sliced(1, k * op.hidden, op.hidden); };

  const Term& h = state[0];
  const Term sums = linear(h, 0, site.elements(1).reshape({-1, op.hidden})) + h.numbers(op.bias);
  const Term q = shift_down(sums * h.numbers(widened(op.multiplier)), op.shift);
  const Term both = saturate(p + q);
  const Term opened = sigmoid(both);
  if (op.cell == lir::Recurrent::Cell::Gru) {
    const Term z = gate(opened, 1);
    const Term n = tanh(gate(p, 2) + round_shift(gate(opened, 0) * gate(q, 2), 15));
    return {shift_down(((z * h) << (15 - op.hidden_bits)) + (z.scalar(32768) - z) * n, 30 - op.hidden_bits)};
  }
  const Term kept = (gate(opened, 1) * state[1]) << (15 - op.cell_bits);
  const Term c = shift_down(kept + gate(opened, 0) * tanh(gate(both, 2)), 30 - op.cell_bits);
  const Term squashed = tanh(round_shift(c << op.gate_bits, op.cell_bits));
  return {shift_down(gate(opened, 3) * squashed, 30 - op.hidden_bits), c};
}

}  // namespace

void write(const lir::Table& op, const IntegerSite& site) {
  site.finish(look_up(op, site.elements(1), site.read(0, Shape{site.input(0).count()})));
}

void write(const lir::Softmax& op, const IntegerSite& site) {
  const int64_t axis = std::ssize(op.shape) - 1;
  Term x = site.read(0, op.shape).promoted();
  std::optional<Condition> is_masked;
  if (site.node.inputs.size() > 3) {
    is_masked = test("Equal", site.read(3, op.shape, op.mask), 0);
    x = select(*is_masked, x.scalar(x.bounds.low), x);
  }
  const Term distance = (maximum(x, axis) - x).assuming({0, x.bounds.high - x.bounds.low});
  const auto entry = [&](size_t table, const Term& index) {
    return site.read(table, Shape{site.input(table).count()}).gathered(0, index);
  };
  Term e;
  if (site.input(0).type() == lir::Type::Int8) {
    e = entry(1, distance);
  } else {
    const Term high = distance >> 8;
    e = round_shift(entry(1, distance - (high << 8)) * entry(2, high), op.exp_bits);
  }
  if (is_masked) e = select(*is_masked, e.scalar(0), e);
  constexpr int64_t kLargestSum = (int64_t{1} << 31) - 1;
  const Term total = clamp(sum(e, axis).assuming({0, kLargestSum}), {1, kLargestSum});
  // No e exceeds the total, so no product exceeds the numerator.
  site.finish(site.requantize((e * (e.scalar(op.numerator) / total)).assuming({0, op.numerator}), op.shift));
}

void write(const lir::Normalize& op, const IntegerSite& site) {
  const int fraction_bits = site.input(0).type() == lir::Type::Int8 ? 7 : 0;
  const Term x = site.read(0, Shape{op.rows, op.length}).promoted() << fraction_bits;
  const Term centre = op.centered ? floor_divide(sum(x, 1) + op.length / 2, op.length)
                                  : x.scalar(site.zero_point(0) * (int64_t{1} << fraction_bits));
  const Term d = x - centre;
  // |d| is at most the root of v, so d << k is below 2^31, and r is at most 2^16.
  constexpr int64_t kLargestProduct = int64_t{1} << 47;
  const Term product = d * scaled_inverse_root(sum(d * d, 1) + op.epsilon);
  const Term t = round_shift(product.assuming({-kLargestProduct, kLargestProduct}), 24);
  site.finish(site.shift_down(t * t.numbers(widened(op.multiplier)) + t.numbers(op.offset), 0, op.shift));
}

void write(const lir::Recurrent& op, const IntegerSite& site) {
  Builder& builder = site.builder;
  const bool is_lstm = op.cell == lir::Recurrent::Cell::Lstm;
  const int states = is_lstm ? 2 : 1;
  const Shape state_shape{op.batch, op.hidden};
  const Shape gates_shape{op.batch, op.hidden * (is_lstm ? 4 : 3)};
  const auto held = [&](Id value, const Shape& shape) { return Term{&builder, value, at::kInt, shape, kInt16}; };

  std::vector<Id> operands;
  operands.reserve(states + 1);
  for (int k = 0; k < states; ++k) operands.push_back(site.read(3 + k, state_shape).as(at::kInt).id);
  operands.push_back(site.read(0, Shape{op.steps, gates_shape[0], gates_shape[1]}).as(at::kInt).id);
  const std::shared_ptr<Graph> body = builder.subgraph([&] {
    const auto input = [&](const char* name, const Shape& shape) {
      return held(builder.input(name, at::kInt, fixed(shape)), shape);
    };
    std::vector<Term> state{input("h", state_shape)};
    if (is_lstm) state.push_back(input("c", state_shape));
    std::vector<Term> next = step(op, site, input("gates", gates_shape), state);
    next.push_back(next.front());
    for (const Term& term : next) builder.output("next", {term.as(at::kInt).id, at::kInt, fixed(state_shape)});
  });
  const Shape direction{op.reverse ? 1 : 0};
  const std::vector<Id> results = builder.add_with_outputs(states + 1, "Scan", operands,
                                                           {{"body", body},
                                                            {"num_scan_inputs", 1},
                                                            {"scan_input_directions", direction},
                                                            {"scan_output_directions", direction}});
  site.finish(held(results.back(), {op.steps, op.batch, op.hidden}));
  if (is_lstm) site.finish(held(results[1], state_shape), 1);
}

}  // namespace itc::onnx_export
