#include "ir/lir/verify_node.hpp"

#include <bit>

#include "ir/error.hpp"
#include "ir/lir/bounds.hpp"

namespace itc::lir {
namespace {

void require(bool holds, const char* fault) {
  if (!holds) throw InternalError("{}", fault);
}

void require_between(int64_t value, int64_t low, int64_t high, const char* name) {
  ensure(value >= low && value <= high, "{} is {}, not from {} to {}", name, value, low, high);
}

void require_count(const Tensor& tensor, const Shape& shape) {
  const int64_t count = checked_count(shape);
  ensure(tensor.count() == count, "tensor {} has {} elements, not {}", tensor.name, tensor.count(), count);
}

void require_type(const Tensor& tensor, Type type) {
  ensure(tensor.type() == type, "tensor {} is not of {} bits", tensor.name, 8 * static_cast<int>(type));
}

void require_short(const Tensor& tensor) {
  ensure(tensor.type() != Type::Int32, "tensor {} is wider than 16 bits", tensor.name);
}

void require_constant(const Tensor& tensor) { ensure(tensor.is_constant(), "tensor {} is no constant", tensor.name); }

/// For values that reach `y` without a clamp.
void require_holds(const Tensor& y, const Interval& values) {
  ensure(values.within(Interval::of_range(y)), "the range of tensor {} does not hold all that is written to it",
         y.name);
}

void require_copyable(const Tensor& x, const Tensor& y) {
  require_type(x, y.type());
  require_holds(y, Interval::of_range(x));
}

void require_view(const Tensor& tensor, const View& view, const Shape& shape) {
  require(view.strides.size() == shape.size() && shape.size() <= kMaxRank, "a view has the wrong rank");
  require_between(view.offset, 0, INT32_MAX, "a view's offset");
  Int128 last = view.offset;
  for (size_t k = 0; k < shape.size(); ++k) {
    require_between(shape[k], 1, INT32_MAX, "a view's size");
    require_between(view.strides[k], 0, INT32_MAX, "a view's stride");
    last += (shape[k] - 1) * view.strides[k];
  }
  ensure(last < tensor.count(), "a view reaches past the end of tensor {}", tensor.name);
}

void require_window(const Window& window) {
  for (const int64_t size : {window.input, window.output, window.kernel, window.stride, window.dilation}) {
    require_between(size, 1, INT32_MAX, "a window's size or step");
  }
  require_between(window.pad_before, 0, INT32_MAX, "a window's padding");
  require((window.output - 1) * window.stride + (window.kernel - 1) * window.dilation <= INT32_MAX,
          "a window's positions leave 32 bits");
  // Kernels list a pointer for each tap.
  require(window.kernel <= INT32_MAX / 8, "a window is too large");
}

void require_shift(int shift) { require_between(shift, 0, 62, "the shift"); }

void require_fits(const Interval& value) { require(value.fits(64), "a value may leave 64 bits"); }

void require_requantizable(const Interval& value, int64_t multiplier, int shift) {
  require_shift(shift);
  require_fits(value);
  require_fits(value * multiplier + Interval{0, (Int128{1} << shift) >> 1} + Interval::of_bits(32));
}

/// What Conv and MatMul promise about their multipliers.
void require_cheap_multipliers(std::span<const int32_t> multipliers, int shift, const Tensor& y) {
  require_shift(shift);
  require(std::ranges::min(multipliers) >= 0, "a multiplier is negative");
  if (y.type() != Type::Int8) return;
  for (const uint32_t multiplier : multipliers) {
    require(multiplier == 0 || multiplier >> std::countr_zero(multiplier) < 1U << 15,
            "a multiplier has over 15 significant bits");
  }
  const int64_t largest = std::ranges::max(multipliers);
  require(shift >= 33 || largest == 0 || 4 * largest >= int64_t{1} << shift, "small multipliers have a shift below 33");
}

Interval span_of(const std::vector<int64_t>& values) { return {std::ranges::min(values), std::ranges::max(values)}; }

class Checker {
 public:
  Checker(const Program& program, const Node& node) : program_(program), node_(node) {}

  void operator()(const Conv& op) const {
    arity(2, 1);
    windows(op, op.in_channels, op.out_channels);
    require(op.groups >= 1 && op.in_channels % op.groups == 0 && op.out_channels % op.groups == 0,
            "the groups do not divide the channels");
    require_short(x());
    require_short(x(1));
    require_constant(x(1));
    require_count(x(1), {op.out_channels, op.rows.kernel, op.columns.kernel, op.in_channels / op.groups});
    require(op.pad_value.size() == op.in_channels && op.bias.size() == op.out_channels &&
                op.multiplier.size() == op.out_channels,
            "an array does not have one entry per channel");
    require_cheap_multipliers(op.multiplier, op.shift, y());
    const Interval pad{std::ranges::min(op.pad_value), std::ranges::max(op.pad_value)};
    require(pad.within(Interval::of_type(x())), "a pad value does not fit the input's type");
    Interval read = Interval::of_range(x());
    if (reaches_padding(op.rows) || reaches_padding(op.columns)) {
      read = {std::min(read.low, pad.low), std::max(read.high, pad.high)};
    }
    read = read + Interval::of(-x().quantizer.zero_point);
    const std::vector<RowSum> rows = row_sums(x(1), op.out_channels);
    for (size_t c = 0; c < rows.size(); ++c) {
      const Interval bias = Interval::of(op.bias[c]);
      require(bias.fits(63), "a bias is too large");
      require_requantizable(bias + Interval::centered(x()) * rows[c], op.multiplier[c], op.shift);
      require(op.wide || conv_sum_fits_32_bits(x(), rows[c], op.bias[c]), "a sum that is not wide may leave 32 bits");
      ensure(program_.accumulator_bits == 0 || (bias + read * rows[c]).fits(program_.accumulator_bits),
             "the sum of channel {} may leave the accumulator's {} bits", c, program_.accumulator_bits);
    }
  }

  void operator()(const MatMul& op) const {
    arity(2, 1);
    const auto batched = [&](int64_t rows, int64_t columns) {
      Shape shape = op.batch;
      shape.insert(shape.end(), {rows, columns});
      return shape;
    };
    require_count(y(), batched(op.rows, op.columns));
    require_view(x(0), op.a, batched(op.rows, op.depth));
    require_view(x(1), op.b, batched(op.depth, op.columns));
    require_short(x(0));
    require_short(x(1));
    require_cheap_multipliers({&op.multiplier, 1}, op.shift, y());
    require_requantizable(Interval::centered(x(0)) * Interval::centered(x(1)) * op.depth, op.multiplier, op.shift);
    require(op.wide || matmul_sum_fits_32_bits(x(0), x(1), op.depth), "a sum that is not wide may leave 32 bits");
    ensure(program_.accumulator_bits == 0 ||
               matmul_sum(x(0).quantizer, x(1).quantizer, op.depth).fits(program_.accumulator_bits),
           "the sum may leave the accumulator's {} bits", program_.accumulator_bits);
  }

  void operator()(const Add& op) const {
    const Interval sum = weighted_sum(op);
    require_shift(op.shift);
    if (x(0).type() != Type::Int8 || x(1).type() != Type::Int8 || y().type() != Type::Int8) return;
    require(Interval::of(op.multiplier_a).fits(16) && Interval::of(op.multiplier_b).fits(16) && sum.fits(32),
            "an 8-bit sum has a multiplier over 16 bits, or may leave 32");
  }

  void operator()(const Multiply& op) const {
    binary(op);
    require_requantizable(Interval::centered(x(0)) * Interval::centered(x(1)), op.multiplier, op.shift);
  }

  void operator()(const Divide& op) const {
    binary(op);
    require_requantizable(Interval::centered(x(0)) * op.multiplier * Interval{-1, 1}, 1, op.shift);
  }

  void operator()(const Compare& op) const {
    std::ignore = weighted_sum(op);
    require(op.relation <= Compare::Relation::LessOrEqual, "the relation is unknown");
    require_type(y(), Type::Int8);
    require_holds(y(), {0, 1});
  }

  void operator()(const Rescale& op) const {
    arity(1, 1);
    along(op.axis, op.axis.length);
    require(op.multiplier.size() == op.axis.length && op.offset.size() == op.axis.length,
            "an array does not have one entry per position");
    affine(Interval::of_type(x()), op);
  }

  void operator()(const Table& op) const {
    arity(2, 1);
    require_count(y(), {x().count()});
    require_constant(x(1));
    require_type(x(1), y().type());
    require_between(op.step_bits, 0, x().type() == Type::Int8 ? 0 : 30, "step_bits");
    require(op.first <= op.last, "the table's domain is empty");
    const int64_t entries = ((int64_t{op.last} - op.first) >> op.step_bits) + (op.step_bits == 0 ? 1 : 2);
    require(x(1).count() >= entries, "the table is too short");
    require_holds(y(), span_of(values_of(x(1))));
  }

  void operator()(const Pool& op) const {
    arity(1, 1);
    windows(op, op.channels, op.channels);
    if (op.kind == Pool::Kind::Max) return require_type(x(), y().type());
    require(op.kind == Pool::Kind::Sum, "the kind is unknown");
    const int64_t taps = std::min(op.rows.kernel, op.rows.input) * std::min(op.columns.kernel, op.columns.input);
    require_requantizable(Interval::centered(x()) * taps, op.multiplier, op.shift);
  }

  void operator()(const Resample& op) const {
    arity(1, 1);
    along(op.axis, std::ssize(op.first));
    require(std::ssize(op.weights) == checked_count({{std::ssize(op.first), op.taps}}),
            "the weights do not match the taps");
    for (size_t o = 0; o < op.first.size(); ++o) {
      require_between(op.first[o], 0, op.axis.length - op.taps, "a first tap");
      RowSum row;
      for (const int16_t weight : std::span(op.weights).subspan(o * op.taps, op.taps)) {
        (weight < 0 ? row.negative : row.positive) += weight;
      }
      require_requantizable(Interval::centered(x()) * row, op.multiplier, op.shift);
    }
  }

  void operator()(const Reduce& op) const {
    using enum Reduce::Kind;
    arity(1, 1);
    along(op.axis, 1);
    if (op.kind == Sum) return require_requantizable(Interval::centered(x()) * op.axis.length, op.multiplier, op.shift);
    if (op.kind == Max || op.kind == Min) return require_type(x(), y().type());
    require(op.kind == ArgMax || op.kind == ArgMin, "the kind is unknown");
    require_type(y(), Type::Int32);
    require_holds(y(), {0, op.axis.length - 1});
  }

  void operator()(const Softmax& op) const {
    const bool masked = node_.inputs.size() == 4;
    arity(masked ? 4 : 3, 1);
    require(!op.shape.empty(), "the shape has no axis");
    require_count(x(), op.shape);
    require_count(y(), op.shape);
    require_short(x());
    if (masked) require_view(x(3), op.mask, op.shape);
    require_between(op.exp_bits, 0, 30, "exp_bits");
    const int64_t one = int64_t{1} << op.exp_bits;
    for (size_t i = 1; i <= (x().type() == Type::Int8 ? 1 : 2); ++i) {
      require_constant(x(i));
      require_type(x(i), Type::Int32);
      const std::vector<int64_t> table = values_of(x(i));
      require(table.size() >= 256, "a table has fewer than 256 entries");
      require(table[0] == one && span_of(table).within({0, one}), "a table does not start at its largest value, one");
    }
    require(op.shape.back() * one <= INT32_MAX, "the sum of a row may leave 32 bits");
    require_between(op.numerator >> op.exp_bits, 0, INT32_MAX, "numerator >> exp_bits");
    require_requantizable({0, op.numerator}, 1, op.shift);
  }

  void operator()(const Normalize& op) const {
    arity(1, 1);
    along({op.rows, op.length, 1}, op.length);
    require_short(x());
    for (const size_t size : {op.multiplier.size(), op.offset.size()}) {
      require(size == 1 || size == op.length, "an array has neither one entry nor one per element");
    }
    const Int128 distance = x().type() == Type::Int8 ? 255 << 7 : 65535;
    require(op.epsilon >= 1 && distance * distance * op.length + op.epsilon < Int128{1} << 62,
            "the sum of squares is not from 1 to 2^62");
    constexpr int64_t kLargest = (1 << Normalize::kFractionBits) + 1;
    affine({-kLargest, kLargest}, op);
  }

  void operator()(const Gather& op) const {
    arity(2, 1);
    along(op.axis, op.count);
    require_view(x(1), op.index, {op.axis.outer, op.count, op.axis.inner});
    require_type(x(1), Type::Int32);
    require_copyable(x(), y());
  }

  void operator()(const Copy& op) const {
    arity(1, 1);
    require_count(y(), op.shape);
    require_view(x(), op.x, op.shape);
    require_copyable(x(), y());
  }

  void operator()(const Concat& op) const {
    arity(std::max<size_t>(node_.inputs.size(), 1), 1);
    int64_t count = 0;
    for (size_t i = 0; i < node_.inputs.size(); ++i) {
      require(op.outer >= 1 && x(i).count() % op.outer == 0, "an input does not have `outer` rows");
      require_copyable(x(i), y());
      count += x(i).count();
    }
    require_count(y(), {count});
  }

  void operator()(const Pad& op) const {
    arity(1, 1);
    require_count(x(), op.shape);
    require(op.before.size() == op.shape.size() && op.after.size() == op.shape.size(),
            "the padding has the wrong rank");
    Shape padded = op.shape;
    for (size_t k = 0; k < padded.size(); ++k) {
      require_between(op.before[k], 0, INT32_MAX, "the padding");
      require_between(op.after[k], 0, INT32_MAX, "the padding");
      padded[k] += op.before[k] + op.after[k];
    }
    require_count(y(), padded);
    require_copyable(x(), y());
    require_holds(y(), Interval::of(op.value));
  }

  void operator()(const Select& op) const {
    arity(3, 1);
    require_count(y(), op.shape);
    require_view(x(0), op.condition, op.shape);
    require_view(x(1), op.a, op.shape);
    require_view(x(2), op.b, op.shape);
    require_copyable(x(1), y());
    require_copyable(x(2), y());
  }

  void operator()(const Compact& op) const {
    arity(2, 2);
    along({op.rows, op.width, 1}, op.width);
    require_copyable(x(), y());
    require_type(x(1), Type::Int8);
    require_count(x(1), {op.rows});
    counter(y(1), 1, {0, op.rows});
  }

  void operator()(const Unique&) const {
    arity(1, 4);
    const int64_t count = x().count();
    require_count(y(), {count});
    require_copyable(x(), y());
    counter(y(1), count, {0, count - 1});
    counter(y(2), count, {0, count});
    counter(y(3), 1, {1, count});
  }

  void operator()(const Recurrent& op) const {
    require(op.cell <= Recurrent::Cell::Gru, "the cell is unknown");
    const bool lstm = op.cell == Recurrent::Cell::Lstm;
    arity(lstm ? 5 : 4, lstm ? 2 : 1);
    const int64_t gates = checked_count({{lstm ? 4 : 3, op.hidden}});
    const auto state = [](const Tensor& tensor, const Shape& shape) {
      require_count(tensor, shape);
      require_type(tensor, Type::Int16);
      require(tensor.quantizer.zero_point == 0, "a zero point is not 0");
    };
    state(x(0), {op.steps, op.batch, gates});
    state(x(2), {1025});
    state(x(3), {op.batch, op.hidden});
    state(y(0), {op.steps, op.batch, op.hidden});
    require_count(x(1), {gates, op.hidden});
    require_short(x(1));
    require_constant(x(1));
    require_constant(x(2));
    require(std::ranges::min(values_of(x(2))) >= 0, "a sigmoid is negative");
    require_between(op.gate_bits, 0, 11, "gate_bits");
    require_between(op.hidden_bits, 0, 15, "hidden_bits");
    require_between(op.cell_bits, 0, 15, "cell_bits");
    require_holds(y(0), {-(1 << op.hidden_bits), std::min(1 << op.hidden_bits, INT16_MAX)});
    if (lstm) {
      state(x(4), {op.batch, op.hidden});
      state(y(1), {op.batch, op.hidden});
      require_holds(y(1), Interval::of_bits(16));
    } else {
      require_copyable(x(3), y(0));
    }
    require(op.bias.size() == gates && op.multiplier.size() == gates, "an array does not have one entry per gate");
    const std::vector<RowSum> rows = row_sums(x(1), gates);
    for (size_t g = 0; g < rows.size(); ++g) {
      require_requantizable(Interval::of(op.bias[g]) + Interval::of_bits(16) * rows[g], op.multiplier[g], op.shift);
    }
  }

 private:
  [[nodiscard]] const Tensor& x(size_t index = 0) const { return program_.tensors[node_.inputs[index]]; }
  [[nodiscard]] const Tensor& y(size_t index = 0) const { return program_.tensors[node_.outputs[index]]; }

  void arity(size_t inputs, size_t outputs) const {
    ensure(node_.inputs.size() == inputs && node_.outputs.size() == outputs, "it takes {} inputs and {} outputs",
           inputs, outputs);
  }

  static bool reaches_padding(const Window& window) {
    return window.pad_before > 0 ||
           (window.output - 1) * window.stride + (window.kernel - 1) * window.dilation >= window.input;
  }

  static void counter(const Tensor& tensor, int64_t count, const Interval& values) {
    require_type(tensor, Type::Int32);
    require_count(tensor, {count});
    require_holds(tensor, values);
  }

  void windows(const auto& op, int64_t in_channels, int64_t out_channels) const {
    require_window(op.rows);
    require_window(op.columns);
    require_count(x(), {op.batch, op.rows.input, op.columns.input, in_channels});
    require_count(y(), {op.batch, op.rows.output, op.columns.output, out_channels});
  }

  void along(const Axis& axis, int64_t output_length) const {
    require_count(x(), {axis.outer, axis.length, axis.inner});
    require_count(y(), {axis.outer, output_length, axis.inner});
  }

  void binary(const auto& op) const {
    arity(2, 1);
    require_count(y(), op.shape);
    require_view(x(0), op.a, op.shape);
    require_view(x(1), op.b, op.shape);
  }

  [[nodiscard]] Interval weighted_sum(const auto& op) const {
    binary(op);
    const Interval products = Interval::of_type(x(0)) * op.multiplier_a + Interval::of_type(x(1)) * op.multiplier_b;
    require_fits(products + Interval::of(op.offset).or_zero());
    return products + Interval::of(op.offset);
  }

  static void affine(const Interval& value, const auto& op) {
    require_shift(op.shift);
    for (size_t i = 0; i < std::max(op.multiplier.size(), op.offset.size()); ++i) {
      require_fits(value * op.multiplier[i % op.multiplier.size()] + Interval::of(op.offset[i % op.offset.size()]));
    }
  }

  const Program& program_;
  const Node& node_;
};

}  // namespace

int64_t checked_count(std::span<const int64_t> shape) {
  ensure(shape.size() <= kMaxRank, "a shape has over {} axes", kMaxRank);
  int64_t count = 1;
  for (const int64_t size : shape) {
    require_between(size, 1, kMaxTensorBytes / count, "a size");
    count *= size;
  }
  return count;
}

void verify_node(const Program& program, const Node& node) { std::visit(Checker(program, node), node.op); }

}  // namespace itc::lir
