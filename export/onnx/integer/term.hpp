#pragma once

// Exact integer arithmetic in ONNX. A term knows bounds on its elements, from which each operation picks int32 or
// int64 and the cheapest nodes that are still exact.

#include <cstdint>
#include <string_view>
#include <vector>

#include "export/onnx/builder.hpp"

namespace itc::onnx_export {

struct Bounds {
  int64_t low = 0;
  int64_t high = 0;

  [[nodiscard]] static Bounds of(at::ScalarType type);
  [[nodiscard]] bool within(const Bounds& outer) const { return low >= outer.low && high <= outer.high; }
  [[nodiscard]] Bounds joined(const Bounds& other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
};

/// An integer tensor of the graph. Operands broadcast.
struct Term {
  Builder* builder = nullptr;
  Id id = kOmitted;  ///< Omitted for a scalar that is written only once its type is known.
  at::ScalarType type = at::kInt;
  Shape shape;
  Bounds bounds;

  [[nodiscard]] static Term constant(Builder& builder, const at::Tensor& values);
  [[nodiscard]] Term scalar(int64_t value) const;
  /// A constant of this shape, or a scalar if all values are equal.
  [[nodiscard]] Term numbers(const std::vector<int64_t>& values, const Shape& constant_shape = {-1}) const;

  /// Another value with this one's type and bounds.
  [[nodiscard]] Term moved(Id value, Shape new_shape) const {
    return {builder, value, type, std::move(new_shape), bounds};
  }
  [[nodiscard]] Term as(at::ScalarType new_type) const;
  /// As int32 or int64, the types that ONNX Runtime has every operator for.
  [[nodiscard]] Term promoted() const { return type == at::kLong ? *this : as(at::kInt); }
  /// With bounds that the caller can prove and the arithmetic cannot.
  [[nodiscard]] Term assuming(const Bounds& known) const;

  [[nodiscard]] Term reshaped(const Shape& new_shape) const;
  [[nodiscard]] Term permuted(const Shape& order) const;
  [[nodiscard]] Term expanded(const Shape& new_shape) const;
  [[nodiscard]] Term sliced(int64_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  [[nodiscard]] Term padded(const Shape& before, const Shape& after, int64_t value) const;
  /// Replaces the axis by those of the indices.
  [[nodiscard]] Term gathered(int64_t axis, const Term& indices) const;
};

/// A boolean tensor of the graph.
struct Condition {
  Id id = kOmitted;
  Shape shape;
};

Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
/// Rounds toward zero. No element of b may be 0.
Term operator/(const Term& a, const Term& b);
inline Term operator+(const Term& a, int64_t b) { return b == 0 ? a : a + a.scalar(b); }
inline Term operator-(const Term& a, int64_t b) { return a + -b; }
inline Term operator*(const Term& a, int64_t b) { return b == 1 ? a : a * a.scalar(b); }
inline Term operator<<(const Term& a, int bits) { return a * (int64_t{1} << bits); }
/// Rounds down.
Term operator>>(const Term& a, int bits);
Term floor_divide(const Term& a, int64_t divisor);
Term round_shift(const Term& a, int bits);

/// `op` is Equal, Less, LessOrEqual or Greater.
Condition test(std::string_view op, const Term& a, int64_t b);
Term select(const Condition& condition, const Term& a, const Term& b);
/// 1 where the condition holds, else 0.
Term to_term(Builder& builder, const Condition& condition);

Term clamp(const Term& a, const Bounds& limits);
/// clamp(((a + offset) >> bits) + zero_point, limits), in fewer nodes.
Term shift_and_clamp(const Term& a, int64_t offset, int bits, int64_t zero_point, const Bounds& limits);

/// These keep the axis, with a size of 1.
Term sum(const Term& a, int64_t axis);
Term maximum(const Term& a, int64_t axis);
Term minimum(const Term& a, int64_t axis);

}  // namespace itc::onnx_export
