#include <bit>
#include <cmath>

#include "ir/lir/bounds.hpp"
#include "ir/lir/verify.hpp"
#include "tests/lir_support/random_program.hpp"

namespace itc::lir::testing {
namespace {

double width(const Quantizer& quantizer) { return std::min(double{1} * quantizer.max - quantizer.min + 1, 0x1p20); }

double middle(const Quantizer& quantizer) { return (double{1} * quantizer.max + quantizer.min) / 2; }

/// The shift that gives a real factor a multiplier of `bits` bits.
int shift_for(double factor, int bits) { return std::clamp(bits - 1 - std::ilogb(factor), 0, 44); }

int32_t keep_15_bits(int32_t multiplier) {
  const int dropped = std::max(0, std::bit_width(static_cast<uint32_t>(multiplier)) - 15);
  return multiplier >> dropped << dropped;
}

}  // namespace

int64_t ProgramMaker::between(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
}

Quantizer ProgramMaker::quantizer(int bits) {
  if (bits == 32) return {.min = -100000, .max = 100000};
  Quantizer result{.min = -(1 << (bits - 1)), .max = (1 << (bits - 1)) - 1, .bits = bits};
  result.zero_point = static_cast<int32_t>(pick<int64_t>({0, result.min, between(result.min, result.max) / 2}));
  if (one_in(4)) result.min = one_in(2) ? result.zero_point : std::min(result.min + 1, result.zero_point);
  return result;
}

Window ProgramMaker::window(int64_t input, int64_t kernel, int64_t stride, int64_t pad, int64_t dilation) {
  const int64_t output = std::max<int64_t>(input + 2 * pad - (kernel - 1) * dilation - 1, 0) / stride + 1;
  return {input, output, kernel, stride, dilation, pad};
}

TensorId ProgramMaker::add_tensor(const Shape& shape, const Quantizer& quantizer) {
  program_.tensors.push_back({"t" + std::to_string(program_.tensors.size()), shape, quantizer});
  return static_cast<TensorId>(program_.tensors.size() - 1);
}

TensorId ProgramMaker::input(const Shape& shape, const Quantizer& quantizer) {
  const TensorId id = add_tensor(shape, quantizer);
  program_.inputs.push_back({.name = "input" + std::to_string(program_.inputs.size()), .tensor = id, .shape = shape});
  return id;
}

TensorId ProgramMaker::constant(const Shape& shape, const Quantizer& quantizer, std::vector<int64_t> values) {
  while (std::ssize(values) < element_count(shape)) values.push_back(between(quantizer.min, quantizer.max));
  const TensorId id = add_tensor(shape, quantizer);
  program_.tensors[id].data = encode(values, element_size(program_.tensors[id]));
  return id;
}

TensorId ProgramMaker::node(Op op, std::vector<TensorId> inputs, const Shape& shape, const Quantizer& quantizer) {
  std::string layer = std::string(name_of(op)) + std::to_string(program_.nodes.size());
  program_.nodes.push_back({std::move(layer), std::move(op), std::move(inputs)});
  return also(shape, quantizer);
}

TensorId ProgramMaker::also(const Shape& shape, const Quantizer& quantizer) {
  return program_.nodes.back().outputs.emplace_back(add_tensor(shape, quantizer));
}

double ProgramMaker::typical(TensorId id) const {
  const Quantizer& quantizer = program_.tensors[id].quantizer;
  return std::hypot(width(quantizer) / 3.5, middle(quantizer) - quantizer.zero_point);
}

void ProgramMaker::scale(int32_t& multiplier, int& shift, double typical, const Quantizer& output) {
  const double factor = width(output) / typical * between(100, 400) / 1000;
  // A sum can be some thousand times its usual size, and its product must stay within 64 bits.
  const int bits = std::min(factor >= 0.25 && one_in(2) ? 15 : 31, 50 - std::ilogb(typical));
  shift = shift_for(factor, bits);
  if (output.bits <= 8 && factor < 0.26) shift = std::max(shift, factor < 0.25 ? 33 : 32);
  multiplier = static_cast<int32_t>(std::ldexp(factor, shift));
  if (output.bits <= 8) multiplier = keep_15_bits(multiplier);
}

TensorId ProgramMaker::conv(Conv op, TensorId x, int weight_bits, int output_bits) {
  const Quantizer in = tensor(x).quantizer;
  const Quantizer out = quantizer(output_bits);
  const Shape shape{op.out_channels, op.rows.kernel, op.columns.kernel, op.in_channels / op.groups};
  const int32_t limit = 1 << (weight_bits - 1);
  const TensorId w =
      constant(shape, {.min = -limit + static_cast<int32_t>(one_in(2)), .max = limit - 1, .bits = weight_bits});
  const double sum = typical(x) * typical(w) * std::sqrt(element_count(shape) / op.out_channels);
  int32_t largest = 0;
  scale(largest, op.shift, sum, out);
  const bool pads_with_zero = !one_in(3);
  for (int64_t c = 0; c < op.in_channels; ++c) {
    op.pad_value.push_back(pads_with_zero ? in.zero_point : static_cast<int32_t>(between(in.min, in.max)));
  }
  for (const RowSum& row : row_sums(tensor(w), op.out_channels)) {
    const auto multiplier = static_cast<int32_t>(between(largest / 2, largest) >> (one_in(8) ? between(1, 31) : 0));
    op.multiplier.push_back(op.multiplier.empty() ? largest : output_bits <= 8 ? keep_15_bits(multiplier) : multiplier);
    op.bias.push_back(between(static_cast<int64_t>(-sum), static_cast<int64_t>(sum)));
    op.wide = op.wide || !conv_sum_fits_32_bits(tensor(x), row, op.bias.back());
  }
  return node(op, {x, w}, {op.batch, op.rows.output, op.columns.output, op.out_channels}, out);
}

TensorId ProgramMaker::matmul(MatMul op, TensorId a, TensorId b, int output_bits) {
  const Quantizer out = quantizer(output_bits);
  const auto bias = [&](TensorId id) {
    return std::abs(middle(tensor(id).quantizer) - tensor(id).quantizer.zero_point);
  };
  scale(op.multiplier, op.shift, typical(a) * typical(b) * std::sqrt(op.depth) + bias(a) * bias(b) * op.depth, out);
  op.wide = !matmul_sum_fits_32_bits(tensor(a), tensor(b), op.depth);
  Shape shape = op.batch;
  shape.insert(shape.end(), {op.rows, op.columns});
  return node(op, {a, b}, shape, out);
}

TensorId ProgramMaker::add(Add op, TensorId a, TensorId b, int output_bits) {
  const Quantizer out = quantizer(output_bits);
  const Quantizer qa = tensor(a).quantizer;
  const Quantizer qb = tensor(b).quantizer;
  const double fa = width(out) / width(qa) * between(300, 900) / 1000;
  const double fb = width(out) / width(qb) * between(-900, 900) / 1000;
  const bool all_8_bits = std::max({qa.bits, qb.bits, output_bits}) <= 8;
  op.shift = shift_for(std::max(fa, std::abs(fb)), all_8_bits ? 15 : pick({15, 24, 30}));
  op.multiplier_a = static_cast<int32_t>(std::ldexp(fa, op.shift));
  op.multiplier_b = static_cast<int32_t>(std::ldexp(fb, op.shift));
  op.offset = std::llround(std::ldexp(middle(out) - fa * middle(qa) - fb * middle(qb), op.shift));
  return node(op, {a, b}, op.shape, out);
}

TensorId ProgramMaker::multiply(Multiply op, TensorId a, TensorId b, int output_bits) {
  const Quantizer out = quantizer(output_bits);
  scale(op.multiplier, op.shift, typical(a) * typical(b), out);
  return node(op, {a, b}, op.shape, out);
}

TensorId ProgramMaker::rescale(Axis axis, TensorId x, int output_bits) {
  const Quantizer out = quantizer(output_bits);
  const double factor = 1.2 * width(out) / width(tensor(x).quantizer);
  Rescale op{.axis = axis, .shift = shift_for(factor, pick({15, 30}))};
  for (int64_t i = 0; i < axis.length; ++i) {
    const double own = factor * between(-1000, 1000) / 1000;
    op.multiplier.push_back(static_cast<int32_t>(std::ldexp(own, op.shift)));
    op.offset.push_back(std::llround(std::ldexp(middle(out) - own * middle(tensor(x).quantizer), op.shift)));
  }
  return node(op, {x}, tensor(x).shape, out);
}

TensorId ProgramMaker::pool(Pool op, TensorId x, int output_bits) {
  Quantizer out = tensor(x).quantizer;
  if (op.kind == Pool::Kind::Sum) {
    out = quantizer(output_bits);
    scale(op.multiplier, op.shift, typical(x) * op.rows.kernel * op.columns.kernel, out);
  } else if (one_in(3)) {
    out.max -= (out.max - out.zero_point) / 8;
    out.min = std::max(out.min, out.zero_point);
  }
  return node(op, {x}, {op.batch, op.rows.output, op.columns.output, op.channels}, out);
}

TensorId ProgramMaker::table(TensorId x, int output_bits) {
  const Quantizer in = tensor(x).quantizer;
  const Quantizer out = quantizer(output_bits);
  const int32_t margin = one_in(3) ? (in.max - in.min) / 5 : 0;
  const Table op{in.min + margin, in.max - margin, in.bits <= 8 ? 0 : std::min(in.bits, 17) - pick({6, 8, 9})};
  const int64_t entries = ((op.last - op.first) >> op.step_bits) + (op.step_bits == 0 ? 1 : 2);
  return node(op, {x, constant({entries}, out)}, tensor(x).shape, out);
}

TensorId ProgramMaker::softmax(Softmax op, std::vector<TensorId> inputs, int output_bits) {
  op.exp_bits = pick({15, 15, 20});
  const double rate = between(2, 12) / width(tensor(inputs[0]).quantizer);
  const auto exponentials = [&](double step) {
    std::vector<int64_t> values(256);
    for (int i = 0; i < 256; ++i) values[i] = std::llround(std::ldexp(std::exp(-rate * step * i), op.exp_bits));
    return constant({256}, Quantizer::integers(), values);
  };
  inputs.insert(inputs.begin() + 1, {exponentials(1), exponentials(256)});
  const Quantizer out = quantizer(output_bits);
  const double one = (std::min(out.max - out.zero_point, 1 << 20) + 1) * between(1000, 3000) / 1000.0;
  op.shift = shift_for(one, 30 + op.exp_bits);
  op.numerator = std::llround(std::ldexp(one, op.shift));
  return node(op, inputs, op.shape, out);
}

TensorId ProgramMaker::normalize(Normalize op, TensorId x, int output_bits) {
  const Quantizer out = quantizer(output_bits);
  const double factor = std::ldexp(width(out) / 3 * std::sqrt(op.length), -Normalize::kFractionBits);
  op.epsilon = pick<int64_t>({1, between(1, 1 << 20)});
  op.shift = shift_for(factor, pick({15, 30}));
  for (int64_t i = one_in(4) ? 1 : op.length; i > 0; --i) {
    op.multiplier.push_back(
        static_cast<int32_t>(std::ldexp(factor * pick({1, 1, -1}) * between(200, 1000) / 1000, op.shift)));
  }
  for (int64_t i = one_in(4) ? 1 : op.length; i > 0; --i) {
    op.offset.push_back(std::llround(std::ldexp(middle(out) + width(out) * between(-100, 100) / 1000, op.shift)));
  }
  return node(op, {x}, {op.rows, op.length}, out);
}

Program ProgramMaker::finish() {
  std::vector<bool> is_read(program_.tensors.size());
  for (const Node& node : program_.nodes) {
    for (const TensorId id : node.inputs) is_read[id] = true;
  }
  for (const Node& node : program_.nodes) {
    for (const TensorId id : node.outputs) {
      if (is_read[id]) continue;
      Port port{.name = "output" + std::to_string(program_.outputs.size()), .tensor = id, .shape = tensor(id).shape};
      const bool is_counted = std::holds_alternative<Compact>(node.op) || std::holds_alternative<Unique>(node.op);
      if (is_counted && id == node.outputs[0]) port.length = node.outputs.back();
      program_.outputs.push_back(port);
    }
  }
  verify(program_);
  return std::move(program_);
}

std::vector<Bytes> random_inputs(const Program& program, uint64_t seed) {
  ProgramMaker random(seed);
  std::vector<Bytes> sample;
  for (const Port& port : program.inputs) {
    const Tensor& tensor = program.tensors[port.tensor];
    const Quantizer& range = tensor.quantizer;
    std::vector<int64_t> values(tensor.count());
    for (int64_t& value : values) {
      const bool lowest = seed == 0 || (seed == 2 && random.one_in(2));
      value = seed > 2 ? random.between(range.min, range.max) : lowest ? range.min : range.max;
    }
    sample.push_back(encode(values, element_size(tensor)));
  }
  return sample;
}

}  // namespace itc::lir::testing
