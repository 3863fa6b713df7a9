#include "tests/lir_support/random_program.hpp"

#include <cmath>

namespace itc::lir::testing {
namespace {

template <class... Ops>
std::vector<Op> one_of_each(const std::variant<Ops...>&) {
  return {Ops{}...};
}

/// Has one `make` per operator, so that a new operator without one fails to compile.
class NodeMaker : public ProgramMaker {
 public:
  using ProgramMaker::ProgramMaker;

  int bits() { return pick({8, 8, 8, 8, 16, 16, 4, 12}); }
  int any_bits() { return one_in(8) ? 32 : bits(); }
  /// Below, at and above the sizes of tiles and vectors.
  int64_t channels() { return pick<int64_t>({between(1, 9), between(1, 20), 16, 32, between(30, 70)}); }

  Window any_window(int64_t input) {
    const auto kernel = pick<int64_t>({1, 3, 3, 2, 5});
    const int64_t dilation = one_in(5) ? 2 : 1;
    const int64_t pad = between(0, (kernel - 1) * dilation / 2);
    Window result = window(input, kernel, pick<int64_t>({1, 1, 2, 3}), pad, dilation);
    // As with ceil_mode, or padding on one side only.
    if (dilation == 1 && result.output * result.stride - pad < input && one_in(3)) ++result.output;
    return result;
  }

  Conv any_conv(const Shape& image) {
    Conv op{.batch = image[0], .rows = any_window(image[1]), .columns = any_window(image[2]), .in_channels = image[3]};
    if (one_in(4)) {
      op.rows = window(image[1], 1);
      op.columns = window(image[2], 1);
    }
    op.groups = pick<int64_t>({1, 1, 1, op.in_channels, op.in_channels, std::gcd<int64_t>(op.in_channels, 6)});
    op.out_channels =
        op.groups == 1 ? channels() : op.groups * (op.groups == op.in_channels && !one_in(5) ? 1 : between(2, 5));
    return op;
  }

  Pool any_pool(const Shape& image) {
    Pool op{pick({Pool::Kind::Max, Pool::Kind::Sum}), image[0], any_window(image[1]), any_window(image[2]), image[3]};
    for (Window* axis : {&op.rows, &op.columns}) {
      // Each window keeps at least one position that is not padding.
      if (axis->input < axis->dilation) axis->pad_before = 0;
    }
    return op;
  }

  Shape image() {
    return {one_in(5) ? 2 : 1, one_in(4) ? 1 : between(2, 9), one_in(8) ? 1 : between(2, 12), channels()};
  }

  void make(const Conv&) {
    const Shape shape = image();
    const TensorId x = input(shape, quantizer(bits()));
    const int weight_bits = pick({8, 8, 8, 8, 4, 16});
    const int output_bits = bits();
    conv(any_conv(shape), x, weight_bits, output_bits);
  }

  void make(MatMul op) {
    for (int64_t rank = between(0, 2); rank > 0; --rank) op.batch.push_back(between(1, 3));
    op.rows = between(1, 14);
    op.depth = channels();
    op.columns = one_in(5) ? 1 : channels();
    const auto operand = [&](int64_t rows, int64_t columns, View& view) {
      Shape shape = op.batch;
      shape.insert(shape.end(), {rows, columns});
      return viewed(shape, quantizer(bits()), view, 2);
    };
    const TensorId a = operand(op.rows, op.depth, op.a);
    const TensorId b = operand(op.depth, op.columns, op.b);
    matmul(op, a, b, bits());
  }

  void make(Add op) {
    const auto [a, b] = operands(op);
    add(op, a, b, any_bits());
  }

  void make(Multiply op) {
    const auto [a, b] = operands(op);
    multiply(op, a, b, bits());
  }

  void make(Divide op) {
    const auto [a, b] = operands(op);
    const Quantizer out = quantizer(bits());
    op.shift = static_cast<int>(between(8, 20));
    op.multiplier = std::llround(std::ldexp((out.max - out.min) / 8.0 * typical(b) / typical(a), op.shift)) + 1;
    node(op, {a, b}, op.shape, out);
  }

  void make(Compare op) {
    op.relation = static_cast<Compare::Relation>(between(0, 3));
    op.shape = any_shape();
    const Quantizer few{.min = -3, .max = 3, .bits = any_bits()};
    const TensorId a = viewed(op.shape, few, op.a);
    const TensorId b = viewed(op.shape, few, op.b);
    const int32_t unit = pick({1, 1 << 28});
    op.multiplier_a = unit * pick({1, 2});
    op.multiplier_b = unit * pick({-1, -1, 0});
    op.offset = unit * between(-1, 1);
    node(op, {a, b}, op.shape, Quantizer::booleans());
  }

  void make(const Rescale&) {
    const auto [axis, x] = along(any_bits());
    rescale(axis, x, any_bits());
  }

  void make(const Table&) {
    const TensorId x = along(any_bits()).second;
    table(x, any_bits());
  }

  void make(const Pool&) {
    const Shape shape = image();
    const TensorId x = input(shape, quantizer(bits()));
    const Pool op = any_pool(shape);
    pool(op, x, bits());
  }

  void make(Resample op) {
    const auto [axis, x] = along(bits());
    op.axis = axis;
    op.taps = between(1, std::min<int64_t>(axis.length, 4));
    for (int64_t o = between(1, 12); o > 0; --o) {
      op.first.push_back(static_cast<int32_t>(between(0, axis.length - op.taps)));
      for (int64_t t = 0; t < op.taps; ++t) op.weights.push_back(static_cast<int16_t>(between(-4000, 16384)));
    }
    const Quantizer out = quantizer(bits());
    scale(op.multiplier, op.shift, typical(x) * 8000 * op.taps, out);
    node(op, {x}, {axis.outer, std::ssize(op.first), axis.inner}, out);
  }

  void make(Reduce op) {
    const auto [axis, x] = along(any_bits());
    op.axis = axis;
    op.kind = static_cast<Reduce::Kind>(std::max<int64_t>(between(-1, 4), 0));
    Quantizer out = op.kind >= Reduce::Kind::ArgMax ? Quantizer::integers() : tensor(x).quantizer;
    if (op.kind == Reduce::Kind::Sum) {
      out = quantizer(bits());
      scale(op.multiplier, op.shift, typical(x) * axis.length, out);
      if (tensor(x).type() == Type::Int32) {
        op.multiplier >>= 8;
        op.shift -= 8;
      }
    }
    node(op, {x}, {axis.outer, axis.inner}, out);
  }

  void make(Softmax op) {
    op.shape = any_shape();
    std::vector<TensorId> inputs{input(op.shape, quantizer(bits()))};
    if (one_in(2)) inputs.push_back(viewed(op.shape, Quantizer::booleans(), op.mask));
    softmax(op, inputs, bits());
  }

  void make(Normalize op) {
    op.rows = between(1, 6);
    op.length = channels();
    op.centered = !one_in(3);
    const TensorId x = input({op.rows, op.length}, quantizer(bits()));
    normalize(op, x, bits());
  }

  void make(Gather op) {
    const auto [axis, x] = along(any_bits());
    op.axis = axis;
    op.count = between(1, 6);
    op.from_end = one_in(2);
    const auto length = static_cast<int32_t>(axis.length);
    const Shape shape{axis.outer, op.count, axis.inner};
    const TensorId index = viewed(shape, {.min = op.from_end ? -length : 0, .max = length - 1}, op.index);
    node(op, {x, index}, shape, tensor(x).quantizer);
  }

  void make(Copy op) {
    op.shape = any_shape();
    const TensorId x = viewed(op.shape, quantizer(any_bits()), op.x);
    node(op, {x}, op.shape, tensor(x).quantizer);
  }

  void make(Concat op) {
    op.outer = between(1, 5);
    const Quantizer shared = quantizer(any_bits());
    std::vector<TensorId> inputs;
    int64_t width = 0;
    for (int64_t i = between(1, 4); i > 0; --i) {
      inputs.push_back(input({op.outer, channels()}, shared));
      width += tensor(inputs.back()).shape[1];
    }
    node(op, inputs, {op.outer, width}, shared);
  }

  void make(Pad op) {
    op.shape = any_shape();
    Shape padded;
    for (const int64_t size : op.shape) {
      op.before.push_back(pick({0, 0, 1, 2}));
      op.after.push_back(pick({0, 0, 1, 3}));
      padded.push_back(op.before.back() + size + op.after.back());
    }
    const Quantizer shared = quantizer(any_bits());
    op.value = static_cast<int32_t>(between(shared.min, shared.max));
    node(op, {input(op.shape, shared)}, padded, shared);
  }

  void make(Select op) {
    op.shape = any_shape();
    const Quantizer shared = quantizer(any_bits());
    const std::vector inputs{viewed(op.shape, Quantizer::booleans(), op.condition), viewed(op.shape, shared, op.a),
                             viewed(op.shape, shared, op.b)};
    node(op, inputs, op.shape, shared);
  }

  void make(Compact op) {
    op = {channels(), between(1, 5)};
    const Quantizer shared = quantizer(any_bits());
    node(op, {input({op.rows, op.width}, shared), input({op.rows}, Quantizer::booleans())}, {op.rows, op.width},
         shared);
    also({1}, Quantizer::integers());
  }

  void make(Unique op) {
    const Shape shape{channels()};
    const Quantizer few{.zero_point = pick({0, 3}), .min = -9, .max = 9, .bits = any_bits()};
    node(op, {input(shape, few)}, shape, few);
    for (const Shape& more : {shape, shape, Shape{1}}) also(more, Quantizer::integers());
  }

  void make(Recurrent op) {
    const bool lstm = one_in(2);
    op = {lstm ? Recurrent::Cell::Lstm : Recurrent::Cell::Gru, between(1, 5), between(1, 2), between(1, 20), one_in(2)};
    op.hidden_bits = pick({15, 15, 12});
    op.gate_bits = pick({11, 9});
    op.cell_bits = pick({11, 15, 8});
    const int64_t gates = (lstm ? 4 : 3) * op.hidden;
    const Quantizer full{.min = INT16_MIN, .max = INT16_MAX, .bits = 16};
    const int32_t reach = pick({6000, 32767});
    std::vector<int64_t> sigmoids(1025);
    for (int i = 0; i <= 1024; ++i) sigmoids[i] = std::min(32767.0, std::round(32768 / (1 + std::exp(16 - i / 32.0))));
    std::vector inputs{input({op.steps, op.batch, gates}, {.min = -reach, .max = reach, .bits = 16}),
                       constant({gates, op.hidden}, one_in(4) ? full : Quantizer{.min = -128, .max = 127, .bits = 8}),
                       constant({1025}, full, sigmoids), input({op.batch, op.hidden}, full)};
    if (lstm) inputs.push_back(input({op.batch, op.hidden}, full));
    const double sum = std::ldexp(typical(inputs[1]) * std::sqrt(op.hidden), op.hidden_bits);
    int32_t largest = 0;
    scale(largest, op.shift, 2 * sum, full);
    for (int64_t g = 0; g < gates; ++g) {
      op.bias.push_back(between(-1000, 1000) * static_cast<int64_t>(sum) / 4000);
      op.multiplier.push_back(static_cast<int32_t>(between(largest / 2, largest)));
    }
    node(op, inputs, {op.steps, op.batch, op.hidden}, full);
    if (lstm) also({op.batch, op.hidden}, full);
  }

 private:
  Shape any_shape() {
    Shape shape(between(1, 4));
    for (int64_t& size : shape) size = between(1, 4);
    shape.back() = channels();
    return shape;
  }

  std::pair<Axis, TensorId> along(int bits) {
    const Axis axis{between(1, 4), channels(), pick<int64_t>({1, 1, between(2, 5), channels()})};
    return {axis, input({axis.outer, axis.length, axis.inner}, quantizer(bits))};
  }

  /// A new input that is dense, or else permuted, sliced and broadcast. The last `whole` axes never broadcast.
  TensorId viewed(const Shape& shape, const Quantizer& quantizer, View& view, size_t whole = 0) {
    view = {0, dense_strides(shape)};
    if (one_in(2)) return input(shape, quantizer);
    std::vector<size_t> order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (one_in(2)) std::swap(order[0], order[between(0, std::ssize(order) - 1)]);
    int64_t count = 1;
    for (const size_t axis : order) {
      const bool broadcasts = axis + whole < shape.size() && one_in(3);
      view.strides[axis] = broadcasts ? 0 : count * (one_in(8) ? 2 : 1);
      if (!broadcasts) count = view.strides[axis] * (shape[axis] + (one_in(4) ? 1 : 0));
    }
    view.offset = pick({0, 0, 3});
    return input({view.offset + count}, quantizer);
  }

  std::pair<TensorId, TensorId> operands(auto& op) {
    op.shape = any_shape();
    const TensorId a = viewed(op.shape, quantizer(bits()), op.a);
    if (!one_in(4)) return {a, viewed(op.shape, quantizer(bits()), op.b)};
    op.b = {0, Shape(op.shape.size())};
    op.b.strides.back() = 1;
    return {a, constant({op.shape.back()}, quantizer(bits()))};
  }
};

}  // namespace

std::vector<std::string_view> operator_names() {
  std::vector<std::string_view> names;
  for (const Op& op : one_of_each(Op{})) names.push_back(name_of(op));
  return names;
}

Program random_nodes(uint64_t seed, const std::vector<std::string_view>& names, int count) {
  NodeMaker maker(seed);
  for (const Op& op : one_of_each(Op{})) {
    if (std::ranges::find(names, name_of(op)) == names.end()) continue;
    for (int i = 0; i < count; ++i) std::visit([&](const auto& blank) { maker.make(blank); }, op);
  }
  return maker.finish();
}

Program random_network(uint64_t seed, int layers) {
  NodeMaker maker(seed);
  const auto bits = [&] { return maker.one_in(8) ? 16 : 8; };
  const Shape image{1, maker.between(12, 24), maker.between(12, 24), maker.pick<int64_t>({1, 3, 8})};
  TensorId x = maker.input(image, maker.quantizer(8));
  for (int layer = 0; layer < layers; ++layer) {
    const Tensor in = maker.tensor(x);
    const Shape& shape = in.shape;
    const int output_bits = bits();
    const int64_t kind = maker.between(0, 8);
    if (kind == 0) {
      x = maker.pool(maker.any_pool(shape), x, output_bits);
    } else if (kind == 1) {
      x = maker.table(x, output_bits);
    } else if (kind <= 3) {
      const Conv same{1,        NodeMaker::window(shape[1], 3, 1, 1), NodeMaker::window(shape[2], 3, 1, 1), shape[3],
                      shape[3], maker.one_in(2) ? 1 : shape[3]};
      const TensorId branch = maker.conv(same, x, 8, bits());
      const View dense{0, dense_strides(shape)};
      x = maker.add({shape, dense, dense}, x, branch, output_bits);
    } else if (kind == 4 && shape[3] <= 32) {
      const Pool same{Pool::Kind::Max, 1, NodeMaker::window(shape[1], 3, 1, 1), NodeMaker::window(shape[2], 3, 1, 1),
                      shape[3]};
      const TensorId branch = maker.node(same, {x}, shape, in.quantizer);
      x = maker.node(Concat{shape[1] * shape[2]}, {x, branch}, {1, shape[1], shape[2], 2 * shape[3]}, in.quantizer);
    } else {
      Conv op = maker.any_conv(shape);
      if (op.out_channels > 96) op.out_channels = op.groups;
      x = maker.conv(op, x, maker.pick({8, 8, 8, 4}), output_bits);
    }
  }
  return maker.finish();
}

}  // namespace itc::lir::testing
