#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ir/hir/ops.hpp"
#include "ir/shape.hpp"
#include "scaling/quantizer.hpp"

namespace itc::hir {

using ValueId = int32_t;
using LayerId = int32_t;

struct Value {
  at::ScalarType type = at::kFloat;  ///< kFloat, kLong or kBool.
  Shape shape;
  at::Tensor constant;                 ///< Undefined unless the value is known before the model runs.
  std::optional<Quantizer> quantizer;  ///< Calibration gives one to every value in use, constants included.

  [[nodiscard]] bool is_constant() const { return constant.defined(); }
  [[nodiscard]] int64_t rank() const { return std::ssize(shape); }
};

/// std::monostate stands for a value that the file does not hold.
using Param = std::variant<std::monostate, bool, int64_t, double, std::string, Shape>;

/// One operation as the user wrote it, such as Conv2d or MultiheadAttention. It is made of any number of nodes.
struct Layer {
  std::string id;    ///< The module path with dots as underscores, made unique. It may hold any character.
  std::string name;  ///< The module path.
  std::string op;
  std::vector<std::pair<std::string, Param>> params;
};

/// Limits on a node's first output: a fused ReLU, ReLU6 or clamp.
struct Clamp {
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
  bool operator==(const Clamp&) const = default;
};

struct Node {
  Op op;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  LayerId layer = 0;
  Clamp clamp;

  template <class Kind>
  [[nodiscard]] Kind* as() {
    return std::get_if<Kind>(&op);
  }
  template <class Kind>
  [[nodiscard]] const Kind* as() const {
    return std::get_if<Kind>(&op);
  }
};

struct Input {
  std::string name;  ///< As `forward` names it.
  ValueId value = 0;
  at::ScalarType declared_type = at::kFloat;  ///< What the model takes, such as kByte or kHalf.
};

struct Output {
  ValueId value = 0;
  std::optional<ValueId> length;  ///< For a size that depends on the data: the rows of axis 0 in use, of shape [1].
};

/// A model for one sample, which is a batch of one unless the file fixes another size. Copies share their tensors.
struct Graph {
  std::string name;
  std::vector<Value> values;
  std::vector<Layer> layers;
  std::vector<Node> nodes;  ///< In an order that can run, once tidy.
  std::vector<Input> inputs;
  std::vector<Output> outputs;

  ValueId add_input(std::string input_name, at::ScalarType declared_type, Shape shape);
  ValueId add_constant(const at::Tensor& tensor);

  /// Appends a node and returns its outputs; if all inputs are constant, returns constants instead.
  /// References to nodes and values do not outlive the call.
  std::vector<ValueId> add_node(Op op, std::vector<ValueId> operands, LayerId layer);
  /// The same for an operator with one output.
  ValueId add(Op op, std::vector<ValueId> operands, LayerId layer);

  /// Makes every node and output that reads `from` read `to`.
  void replace_uses(ValueId from, ValueId to);

  /// Drops the nodes and constants that no output needs and restores an order that can run. Value ids stay.
  void tidy();

  [[nodiscard]] const Value& operator[](ValueId id) const { return values[id]; }
  [[nodiscard]] Value& operator[](ValueId id) { return values[id]; }
};

/// Who writes and reads each value, as positions in Graph::nodes. A change to the graph outdates it.
struct Edges {
  explicit Edges(const Graph& graph);

  /// The only node that reads the value, if it reads it once and the value is no output.
  [[nodiscard]] std::optional<int> only_reader(ValueId id) const;

  std::vector<std::optional<int>> writer;
  std::vector<std::vector<int>> readers;
  std::vector<bool> is_output;
};

/// The type that values of a PyTorch type have in a graph: kFloat, kLong or kBool.
[[nodiscard]] at::ScalarType value_type(at::ScalarType type);

}  // namespace itc::hir
