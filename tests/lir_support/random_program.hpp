#pragma once

// Seeded, valid integer programs, for testing back ends bit for bit. Multipliers are chosen so that most outputs
// fall inside their range and some are clamped.

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string_view>
#include <vector>

#include "ir/lir/program.hpp"

namespace itc::lir::testing {

/// The name of every operator.
[[nodiscard]] std::vector<std::string_view> operator_names();

/// `count` unconnected nodes of each named operator, each with inputs and outputs of its own.
[[nodiscard]] Program random_nodes(uint64_t seed, const std::vector<std::string_view>& names, int count);

/// A connected network of convolutions, pools, residual sums, tables and concatenations, with one input.
[[nodiscard]] Program random_network(uint64_t seed, int layers);

/// One sample. Seeds 0, 1 and 2 give the lowest values, the highest, and a mix of both.
[[nodiscard]] std::vector<Bytes> random_inputs(const Program& program, uint64_t seed);

/// Builds a program from nodes whose geometry the caller chooses, and whose numbers are random.
class ProgramMaker {
 public:
  explicit ProgramMaker(uint64_t seed) : engine_(seed) {}

  [[nodiscard]] int64_t between(int64_t low, int64_t high);
  [[nodiscard]] bool one_in(int64_t count) { return between(1, count) == 1; }
  template <class T>
  [[nodiscard]] T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }

  /// Has a random zero point, and at times a narrow range or a fused ReLU.
  [[nodiscard]] Quantizer quantizer(int bits);
  [[nodiscard]] static Window window(int64_t input, int64_t kernel, int64_t stride = 1, int64_t pad = 0,
                                     int64_t dilation = 1);

  TensorId input(const Shape& shape, const Quantizer& quantizer);
  TensorId constant(const Shape& shape, const Quantizer& quantizer, std::vector<int64_t> values = {});
  /// Adds a node with one output.
  TensorId node(Op op, std::vector<TensorId> inputs, const Shape& shape, const Quantizer& quantizer);
  /// Gives the last node one more output.
  TensorId also(const Shape& shape, const Quantizer& quantizer);

  /// These fill in the operator's constants, multipliers, offsets and shift.
  TensorId conv(Conv op, TensorId x, int weight_bits, int output_bits);
  TensorId matmul(MatMul op, TensorId a, TensorId b, int output_bits);
  TensorId add(Add op, TensorId a, TensorId b, int output_bits);
  TensorId multiply(Multiply op, TensorId a, TensorId b, int output_bits);
  TensorId rescale(Axis axis, TensorId x, int output_bits);
  TensorId pool(Pool op, TensorId x, int output_bits);
  TensorId table(TensorId x, int output_bits);
  /// `inputs` is x, or x and a mask.
  TensorId softmax(Softmax op, std::vector<TensorId> inputs, int output_bits);
  TensorId normalize(Normalize op, TensorId x, int output_bits);

  /// Sets a multiplier and shift that take sums of about `typical` well into the output's range.
  void scale(int32_t& multiplier, int& shift, double typical, const Quantizer& output);
  /// The usual size of a tensor's elements, less the zero point.
  [[nodiscard]] double typical(TensorId id) const;

  [[nodiscard]] Tensor tensor(TensorId id) const { return program_.tensors[id]; }

  /// Makes an output of each result that no node reads, and verifies the program.
  [[nodiscard]] Program finish();

 private:
  TensorId add_tensor(const Shape& shape, const Quantizer& quantizer);

  std::mt19937_64 engine_;
  Program program_;
};

}  // namespace itc::lir::testing
