#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ir/lir/ops.hpp"
#include "ir/shape.hpp"
#include "scaling/quantizer.hpp"

namespace itc::lir {

/// The value is the size of an element in bytes.
enum class Type : uint8_t { Int8 = 1, Int16 = 2, Int32 = 4 };

[[nodiscard]] constexpr Type type_for_bits(int bits) {
  return bits <= 8 ? Type::Int8 : bits <= 16 ? Type::Int16 : Type::Int32;
}

using TensorId = int32_t;
using Bytes = std::vector<std::byte>;

struct Tensor {
  std::string name;  ///< Made of a user's text, so it may hold any character.
  Shape shape;       ///< In stored order, for people; operators carry their own geometry.
  /// Every value lies from min to max, which include a fused ReLU. The scale only tells people what the integers mean.
  Quantizer quantizer;
  Bytes data;  ///< A constant's little-endian elements; empty otherwise.

  [[nodiscard]] Type type() const { return type_for_bits(quantizer.bits); }
  [[nodiscard]] int64_t count() const { return element_count(shape); }
  [[nodiscard]] int64_t bytes() const { return count() * static_cast<int64_t>(type()); }
  [[nodiscard]] bool is_constant() const { return !data.empty(); }
};

struct Node {
  std::string layer;  ///< The id of the HIR layer that it comes from, which several nodes may share.
  Op op;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
};

/// What an input or output is in the user's model.
enum class Meaning : uint8_t { Real, Integer, Boolean };

/// An input or output. Outputs may share a tensor with each other or with an input, but are never constants.
struct Port {
  std::string name;
  TensorId tensor = 0;
  Meaning meaning = Meaning::Real;
  Shape shape;                     ///< In the model's axis order.
  bool channels_last = false;      ///< A 4-D input that is stored as NHWC.
  std::optional<TensorId> length;  ///< For a size that depends on the data: one int32, the rows of axis 0 in use.

  [[nodiscard]] Shape stored_shape() const {
    return channels_last ? Shape{shape[0], shape[2], shape[3], shape[1]} : shape;
  }
};

/// An integer-only model for one sample. Nodes are in an order that can run, and each tensor is written once.
struct Program {
  std::vector<Tensor> tensors;
  std::vector<Node> nodes;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  int accumulator_bits = 0;  ///< If not 0, every Conv's whole sum fits this many bits for inputs from min to max.
};

}  // namespace itc::lir
