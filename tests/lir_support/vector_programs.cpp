#include "tests/lir_support/vector_programs.hpp"

namespace itc::lir::testing {
namespace {

class EdgeMaker : public ProgramMaker {
 public:
  using ProgramMaker::ProgramMaker;

  int bits() { return pick({8, 8, 16}); }
  int64_t edge() { return pick({4, 8, 16, 32, 48, 64, 128}) + pick({-1, 0, 0, 1}); }
  TensorId any_input(const Shape& shape) { return input(shape, quantizer(bits())); }

  void add_convolution() {
    const bool is_pointwise = one_in(3);
    const auto axis = [&](int64_t size) {
      const int64_t kernel = is_pointwise ? 1 : pick({1, 3, 3, 3, 5, 7});
      return window(size, kernel, is_pointwise ? 1 : pick({1, 1, 2}), kernel / 2);
    };
    Conv op{.rows = axis(pick<int64_t>({1, between(2, 9), 24})),
            .columns = axis(pick<int64_t>({between(1, 17), 16, 32}))};
    const bool is_depthwise = one_in(3);
    op.groups = is_depthwise ? edge() : one_in(8) ? 2 : 1;
    op.in_channels = op.groups * (is_depthwise ? 1 : one_in(3) ? between(1, 3) : edge());
    op.out_channels = op.groups * (is_depthwise ? 1 : edge());
    const TensorId x = any_input({1, op.rows.input, op.columns.input, op.in_channels});
    const int weight_bits = pick({8, 8, 8, 4, 4, 15, 16});
    conv(op, x, weight_bits, bits());
  }

  void add_patched_convolution() {
    const auto axis = [&] { return window(pick<int64_t>({between(6, 13), 8, 16, 29}), 3, 1, pick({0, 1, 1, 2})); };
    const Conv op{
        .batch = pick({1, 1, 2}), .rows = axis(), .columns = axis(), .in_channels = edge(), .out_channels = edge()};
    const TensorId x = input({op.batch, op.rows.input, op.columns.input, op.in_channels}, quantizer(8));
    conv(op, x, pick({8, 8, 4}), bits());
  }

  void add_product() {
    MatMul op{.batch = {2}, .rows = between(1, 17), .depth = edge(), .columns = edge()};
    op.a.strides = dense_strides({{2, op.rows, op.depth}});
    op.b.strides = one_in(2) ? Shape{op.depth * op.columns, op.columns, 1} : Shape{op.depth * op.columns, 1, op.depth};
    const TensorId a = any_input({2, op.rows, op.depth});
    const TensorId b = any_input({2, op.depth * op.columns});
    matmul(op, a, b, bits());
  }

  void add_row_operators() {
    const Shape shape{3, edge()};
    const View dense{0, dense_strides(shape)};
    const View other = one_in(2) ? dense : View{0, one_in(2) ? Shape{0, 1} : Shape{1, 0}};
    const TensorId x = any_input(shape);
    const TensorId y = any_input(shape);
    add({shape, dense, other}, x, y, bits());
    multiply({shape, dense, other}, x, y, bits());
    rescale(one_in(2) ? Axis{3, shape[1], 1} : Axis{1, 3, shape[1]}, x, bits());
    table(x, bits());
    normalize({.rows = 3, .length = shape[1]}, x, bits());
    pool({.kind = pick({Pool::Kind::Max, Pool::Kind::Sum}), .columns = window(3, 3, 1, 1), .channels = shape[1]}, x,
         bits());
    std::vector inputs{x};
    if (one_in(2)) inputs.push_back(input(shape, Quantizer::booleans()));
    softmax({shape, dense}, inputs, bits());
  }
};

Program repeat(void (EdgeMaker::*add)(), uint64_t seed, int count) {
  EdgeMaker maker(seed);
  for (int i = 0; i < count; ++i) (maker.*add)();
  return maker.finish();
}

}  // namespace

Program tile_edge_convolutions(uint64_t seed, int count) { return repeat(&EdgeMaker::add_convolution, seed, count); }

Program patched_convolutions(uint64_t seed, int count) {
  return repeat(&EdgeMaker::add_patched_convolution, seed, count);
}

Program tile_edge_products(uint64_t seed, int count) { return repeat(&EdgeMaker::add_product, seed, count); }

Program tile_edge_rows(uint64_t seed, int count) { return repeat(&EdgeMaker::add_row_operators, seed, count); }

Program tile_edge_layers(uint64_t seed, int count) {
  EdgeMaker maker(seed);
  for (int i = 0; i < count; ++i) {
    maker.add_convolution();
    if (i % 4 == 0) maker.add_product();
    if (i % 8 == 1) maker.add_patched_convolution();
    if (i % 8 == 0) maker.add_row_operators();
  }
  return maker.finish();
}

}  // namespace itc::lir::testing
