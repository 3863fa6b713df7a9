#pragma once

// Values of a graph under construction. Each carries an example, so every node is run as it is added.

#include <ATen/core/Tensor.h>

#include <concepts>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "ir/hir/graph.hpp"

namespace itc::frontend {

/// A call that has no spelling in HIR. The text says why, and may be empty.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void supported_if(bool holds, const char* otherwise) {
  if (!holds) throw Unsupported(otherwise);
}

/// The integers that training has rounded a constant to.
struct TrainedGrid {
  at::Tensor scales;  ///< One for each element.
  int32_t min = 0;
  int32_t max = 0;
};

struct Value {
  static constexpr hir::ValueId kConstant = -1;

  Value() = default;
  /// A constant. The tensor must not change later.
  Value(const at::Tensor& constant);
  Value(double constant);
  template <std::integral Integer>
  Value(Integer constant) : Value(at::Scalar(constant)) {}
  explicit Value(const at::Scalar& constant);

  [[nodiscard]] bool defined() const { return example.defined(); }
  [[nodiscard]] bool is_constant() const { return id == kConstant; }
  [[nodiscard]] at::ScalarType type() const { return example.scalar_type(); }
  [[nodiscard]] Shape shape() const { return example.sizes().vec(); }
  [[nodiscard]] int64_t rank() const { return example.dim(); }
  [[nodiscard]] int64_t count() const { return example.numel(); }
  [[nodiscard]] int64_t size(int64_t index) const { return example.size(index); }
  /// An axis that may count from the end, counted from the front.
  [[nodiscard]] int64_t axis(int64_t index) const { return c10::maybe_wrap_dim(index, rank()); }
  /// The constant's elements. Throws Unsupported if they depend on the input.
  [[nodiscard]] const at::Tensor& constant(const char* role) const;

  at::Tensor example;  ///< kFloat, kLong or kBool. For a constant, the constant.
  hir::ValueId id = kConstant;
  std::shared_ptr<const Value> length;  ///< If it depends on the data: how many rows of axis 0 are in use.
  std::shared_ptr<const TrainedGrid> grid;
};

using Values = std::vector<Value>;

/// While it lives, this thread's `emit` adds to its graph.
class Builder {
 public:
  Builder();
  ~Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  [[nodiscard]] static Builder& current();

  /// Adds a constant to the graph when it is first needed.
  hir::ValueId id_of(const Value& value);

  /// Adds one node whatever its operands' lengths, or folds it if they are constant.
  Values add(const hir::Op& op, const Values& operands);

  hir::Graph graph;
  hir::LayerId layer = 0;

 private:
  Builder* outer_;
  std::map<std::tuple<const void*, at::ScalarType, Shape, Shape>, hir::ValueId> constants_;
};

/// Adds an operator, and whatever keeps it right for operands with a run-time length.
Values emit_all(const hir::Op& op, const Values& operands);
[[nodiscard]] Value emit(const hir::Op& op, const Values& operands);

}  // namespace itc::frontend
