#include "tests/ir/lir/reference.hpp"

#include <cmath>
#include <map>

namespace itc::lir::testing {
namespace {

using Big = __int128;

Big floor_divide(Big a, Big b) { return a / b - (a % b < 0 ? 1 : 0); }
Big power(int exponent) { return Big{1} << exponent; }
Big round_shift(Big value, int shift) { return floor_divide(2 * value + power(shift), power(shift + 1)); }
int64_t limit(Big value, Big low, Big high) { return static_cast<int64_t>(std::clamp(value, low, high)); }
int64_t sat(Big value) { return limit(value, -32768, 32767); }

int64_t look_up(const Table& op, const Values& table, int64_t x) {
  const int64_t d = limit(x, op.first, op.last) - op.first;
  const int64_t i = d >> op.step_bits;
  if (op.step_bits == 0) return table.at(i);
  return table.at(i) + static_cast<int64_t>(
                           round_shift(Big{table.at(i + 1) - table.at(i)} * (d - (i << op.step_bits)), op.step_bits));
}

Shape unravel(int64_t flat, const Shape& shape) {
  Shape index(shape.size());
  for (size_t k = shape.size(); k-- > 0; flat /= shape[k]) index[k] = flat % shape[k];
  return index;
}

Values dense(const Values& x, const View& view, const Shape& shape) {
  Values result(element_count(shape));
  for (size_t i = 0; i < result.size(); ++i) {
    const Shape index = unravel(static_cast<int64_t>(i), shape);
    result[i] = x.at(std::inner_product(index.begin(), index.end(), view.strides.begin(), view.offset));
  }
  return result;
}

struct Formulas {
  const Program& program;
  const Node& node;
  const std::vector<Values>& in;
  const Tensor& out = program.tensors[node.outputs[0]];
  const Values& x = in[0];
  std::vector<Values> more{};  ///< The outputs after the first.

  [[nodiscard]] int64_t zero(int input) const { return program.tensors[node.inputs[input]].quantizer.zero_point; }
  [[nodiscard]] bool x_has_8_bits() const { return program.tensors[node.inputs[0]].type() == Type::Int8; }
  [[nodiscard]] int64_t clamp(Big value) const { return limit(value, out.quantizer.min, out.quantizer.max); }
  [[nodiscard]] int64_t requantize(Big value, Big multiplier, int shift) const {
    return clamp(round_shift(value * multiplier, shift) + out.quantizer.zero_point);
  }

  [[nodiscard]] Values each(const std::function<int64_t(int64_t)>& element) const {
    Values y(out.count());
    for (size_t i = 0; i < y.size(); ++i) y[i] = element(static_cast<int64_t>(i));
    return y;
  }

  [[nodiscard]] Values pairs(const auto& op, const std::function<int64_t(Big, Big)>& element) const {
    const Values a = dense(in[0], op.a, op.shape);
    const Values b = dense(in[1], op.b, op.shape);
    return each([&](int64_t i) { return element(a[i], b[i]); });
  }

  /// The input pixel under each tap of an output pixel, or -1 for padding.
  static Values taps(const auto& op, int64_t pixel) {
    const Shape at = unravel(pixel, {op.batch, op.rows.output, op.columns.output});
    Values pixels;
    for (int64_t i = 0; i < op.rows.kernel; ++i) {
      for (int64_t j = 0; j < op.columns.kernel; ++j) {
        const int64_t r = at[1] * op.rows.stride - op.rows.pad_before + i * op.rows.dilation;
        const int64_t c = at[2] * op.columns.stride - op.columns.pad_before + j * op.columns.dilation;
        const bool inside = r >= 0 && r < op.rows.input && c >= 0 && c < op.columns.input;
        pixels.push_back(inside ? (at[0] * op.rows.input + r) * op.columns.input + c : -1);
      }
    }
    return pixels;
  }

  /// The elements along the axis that output i of a tensor [outer][outputs][inner] is made of.
  [[nodiscard]] Values line(const Axis& axis, int64_t outputs, int64_t i) const {
    return dense(x, {i / axis.inner / outputs * axis.length * axis.inner + i % axis.inner, {axis.inner}},
                 {axis.length});
  }

  Values operator()(const Conv& op) const {
    const int64_t depth = op.in_channels / op.groups;
    const int64_t zx = zero(0);
    return each([&](int64_t i) {
      const int64_t c = i % op.out_channels;
      const int64_t first = c / (op.out_channels / op.groups) * depth;
      const int64_t* w = &in[1][c * op.rows.kernel * op.columns.kernel * depth];
      Big sum = op.bias[c];
      for (const int64_t pixel : taps(op, i / op.out_channels)) {
        for (int64_t k = first; k < first + depth; ++k) {
          sum += Big{*w++} * ((pixel < 0 ? op.pad_value[k] : x[pixel * op.in_channels + k]) - zx);
        }
      }
      return requantize(sum, op.multiplier[c], op.shift);
    });
  }

  Values operator()(const MatMul& op) const {
    const auto matrices = [&](int input, const View& view, int64_t rows, int64_t columns) {
      Shape shape = op.batch;
      shape.insert(shape.end(), {rows, columns});
      Values values = dense(in[input], view, shape);
      for (int64_t& value : values) value -= zero(input);
      return values;
    };
    const Values a = matrices(0, op.a, op.rows, op.depth);
    const Values b = matrices(1, op.b, op.depth, op.columns);
    return each([&](int64_t i) {
      const int64_t row = i / op.columns;
      Big sum = 0;
      for (int64_t k = 0; k < op.depth; ++k) {
        sum += Big{a[row * op.depth + k]} * b[(row / op.rows * op.depth + k) * op.columns + i % op.columns];
      }
      return requantize(sum, op.multiplier, op.shift);
    });
  }

  Values operator()(const Add& op) const {
    return pairs(op, [&](Big a, Big b) {
      return clamp(floor_divide(a * op.multiplier_a + b * op.multiplier_b + op.offset, power(op.shift)));
    });
  }

  Values operator()(const Multiply& op) const {
    return pairs(op, [&](Big a, Big b) { return requantize((a - zero(0)) * (b - zero(1)), op.multiplier, op.shift); });
  }

  Values operator()(const Divide& op) const {
    return pairs(op, [&](Big a, Big b) {
      return requantize((a - zero(0)) * op.multiplier / (b == zero(1) ? 1 : b - zero(1)), 1, op.shift);
    });
  }

  Values operator()(const Compare& op) const {
    return pairs(op, [&](Big a, Big b) {
      const Big sum = a * op.multiplier_a + b * op.multiplier_b + op.offset;
      return std::array{sum == 0, sum != 0, sum < 0, sum <= 0}[static_cast<int>(op.relation)];
    });
  }

  Values operator()(const Rescale& op) const {
    return each([&](int64_t i) {
      const int64_t k = i / op.axis.inner % op.axis.length;
      return clamp(floor_divide(Big{x[i]} * op.multiplier[k] + op.offset[k], power(op.shift)));
    });
  }

  Values operator()(const Table& op) const {
    return each([&](int64_t i) { return look_up(op, in[1], x[i]); });
  }

  Values operator()(const Pool& op) const {
    return each([&](int64_t i) {
      Big sum = 0;
      int64_t largest = INT64_MIN;
      for (const int64_t pixel : taps(op, i / op.channels)) {
        if (pixel < 0) continue;
        sum += x[pixel * op.channels + i % op.channels] - zero(0);
        largest = std::max(largest, x[pixel * op.channels + i % op.channels]);
      }
      return op.kind == Pool::Kind::Max ? clamp(largest) : requantize(sum, op.multiplier, op.shift);
    });
  }

  Values operator()(const Resample& op) const {
    return each([&](int64_t i) {
      const Values values = line(op.axis, std::ssize(op.first), i);
      const int64_t o = i / op.axis.inner % std::ssize(op.first);
      Big sum = 0;
      for (int64_t t = 0; t < op.taps; ++t) sum += (values[op.first[o] + t] - zero(0)) * op.weights[o * op.taps + t];
      return requantize(sum, op.multiplier, op.shift);
    });
  }

  Values operator()(const Reduce& op) const {
    using enum Reduce::Kind;
    return each([&](int64_t i) {
      const Values values = line(op.axis, 1, i);
      if (op.kind == Sum) {
        return requantize(std::reduce(values.begin(), values.end()) - zero(0) * op.axis.length, op.multiplier,
                          op.shift);
      }
      const auto best =
          op.kind == Max || op.kind == ArgMax ? std::ranges::max_element(values) : std::ranges::min_element(values);
      return op.kind == Max || op.kind == Min ? clamp(*best) : best - values.begin();
    });
  }

  Values operator()(const Softmax& op) const {
    const Values mask = in.size() == 4 ? dense(in[3], op.mask, op.shape) : Values(x.size(), 1);
    const int64_t length = op.shape.back();
    Values y;
    for (int64_t start = 0; start < std::ssize(x); start += length) {
      int64_t largest = INT64_MIN;
      for (int64_t i = start; i < start + length; ++i) largest = mask[i] != 0 ? std::max(largest, x[i]) : largest;
      Values e(length);
      for (int64_t i = 0; i < length; ++i) {
        if (mask[start + i] == 0) continue;
        const int64_t d = largest - x[start + i];
        e[i] = x_has_8_bits() ? in[1][d]
                              : static_cast<int64_t>(round_shift(Big{in[1][d % 256]} * in[2][d / 256], op.exp_bits));
      }
      const int64_t sum = std::max<int64_t>(std::reduce(e.begin(), e.end()), 1);
      for (const int64_t value : e) y.push_back(requantize(value, op.numerator / sum, op.shift));
    }
    return y;
  }

  Values operator()(const Normalize& op) const {
    const Big unit = x_has_8_bits() ? 128 : 1;
    Values y;
    for (int64_t row = 0; row < op.rows; ++row) {
      const Values values = line({op.rows, op.length, 1}, 1, row);
      const Big sum = std::reduce(values.begin(), values.end());
      const Big centre = op.centered ? floor_divide(sum * unit + op.length / 2, op.length) : zero(0) * unit;
      Big v = op.epsilon;
      for (const int64_t value : values) v += (value * unit - centre) * (value * unit - centre);
      int k = 0;
      while (v * power(2 * k) < power(60)) ++k;
      auto root = static_cast<Big>(std::sqrt(static_cast<double>(v * power(2 * k)))) + 2;
      while (root * root > v * power(2 * k)) --root;
      for (size_t i = 0; i < values.size(); ++i) {
        const Big product = (values[i] * unit - centre) * (power(46) / root);
        const Big t = k > 24 ? product * power(k - 24) : round_shift(product, 24 - k);
        y.push_back(clamp(floor_divide(t * op.multiplier[i % op.multiplier.size()] + op.offset[i % op.offset.size()],
                                       power(op.shift))));
      }
    }
    return y;
  }

  Values operator()(const Gather& op) const {
    const Values index = dense(in[1], op.index, {op.axis.outer, op.count, op.axis.inner});
    return each([&](int64_t i) { return line(op.axis, op.count, i).at((index[i] + op.axis.length) % op.axis.length); });
  }

  Values operator()(const Copy& op) const { return dense(x, op.x, op.shape); }

  Values operator()(const Concat& op) const {
    Values y;
    for (int64_t o = 0; o < op.outer; ++o) {
      for (const Values& part : in) {
        const int64_t width = std::ssize(part) / op.outer;
        y.insert(y.end(), part.begin() + o * width, part.begin() + (o + 1) * width);
      }
    }
    return y;
  }

  Values operator()(const Pad& op) const {
    return each([&](int64_t i) {
      const Shape index = unravel(i, out.shape);
      int64_t flat = 0;
      for (size_t k = 0; k < index.size(); ++k) {
        if (index[k] < op.before[k] || index[k] >= op.before[k] + op.shape[k]) return int64_t{op.value};
        flat = flat * op.shape[k] + index[k] - op.before[k];
      }
      return x[flat];
    });
  }

  Values operator()(const Select& op) const {
    const std::array views{dense(in[0], op.condition, op.shape), dense(in[1], op.a, op.shape),
                           dense(in[2], op.b, op.shape)};
    return each([&](int64_t i) { return views[views[0][i] != 0 ? 1 : 2][i]; });
  }

  Values operator()(const Compact& op) {
    Values y;
    for (size_t i = 0; i < x.size(); ++i) {
      if (in[1][i / op.width] != 0) y.push_back(x[i]);
    }
    more = {{std::ssize(y) / op.width}};
    y.resize(x.size(), out.quantizer.zero_point);
    return y;
  }

  Values operator()(const Unique&) {
    std::map<int64_t, int64_t> counts;
    for (const int64_t value : x) ++counts[value];
    Values y(x.size(), out.quantizer.zero_point);
    more = {each([&](int64_t i) { return std::distance(counts.begin(), counts.find(x[i])); }),
            Values(x.size()),
            {std::ssize(counts)}};
    std::ranges::copy(std::views::keys(counts), y.begin());
    std::ranges::copy(std::views::values(counts), more[1].begin());
    return y;
  }

  Values operator()(const Recurrent& op) {
    const auto sigmoid = [&](Big v) { return Big{look_up({-32768, 32767, 6}, in[2], sat(v))}; };
    const auto tanh = [&](Big v) { return 2 * sigmoid(2 * v) - 32768; };
    const bool lstm = op.cell == Recurrent::Cell::Lstm;
    const int64_t n = op.hidden;
    if (lstm) more = {in[4]};
    Values y(out.count());
    Values h = in[3];
    for (int64_t step = 0; step < op.steps; ++step) {
      const int64_t time = op.reverse ? op.steps - 1 - step : step;
      const Values before = h;
      for (int64_t at = 0; at < op.batch * n; ++at) {
        const auto p = [&](int64_t gate) { return x[(time * op.batch + at / n) * op.bias.size() + gate * n + at % n]; };
        const auto q = [&](int64_t gate) {
          const int64_t row = gate * n + at % n;
          Big sum = op.bias[row];
          for (int64_t k = 0; k < n; ++k) sum += in[1][row * n + k] * before[at / n * n + k];
          return sat(round_shift(sum * op.multiplier[row], op.shift));
        };
        const Big first = sigmoid(p(0) + q(0));
        const Big second = sigmoid(p(1) + q(1));
        if (lstm) {
          int64_t& c = more[0][at];
          c = sat(round_shift(second * c * power(15 - op.cell_bits) + first * tanh(p(2) + q(2)), 30 - op.cell_bits));
          h[at] = sat(round_shift(sigmoid(p(3) + q(3)) * tanh(round_shift(c * power(op.gate_bits), op.cell_bits)),
                                  30 - op.hidden_bits));
        } else {
          const Big fresh = tanh(p(2) + round_shift(first * q(2), 15));
          h[at] = sat(
              round_shift(second * h[at] * power(15 - op.hidden_bits) + (32768 - second) * fresh, 30 - op.hidden_bits));
        }
      }
      std::ranges::copy(h, y.begin() + time * op.batch * n);
    }
    return y;
  }
};

}  // namespace

std::vector<Values> reference(const Program& program, const Node& node, const std::vector<Values>& inputs) {
  Formulas formulas{program, node, inputs};
  Values first = std::visit(formulas, node.op);
  formulas.more.insert(formulas.more.begin(), std::move(first));
  return formulas.more;
}

}  // namespace itc::lir::testing
