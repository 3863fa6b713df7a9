#include "export/onnx/integer/term.hpp"

#include <ATen/ATen.h>
#include <ATen/ExpandUtils.h>

#include <algorithm>
#include <limits>

namespace itc::onnx_export {
namespace {

using Wide = __int128;

constexpr Bounds kInt32{std::numeric_limits<int32_t>::min(), std::numeric_limits<int32_t>::max()};
constexpr Bounds kInt64{std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max()};

bool fits_64_bits(Wide value) { return value >= kInt64.low && value <= kInt64.high; }

/// The verifier has proved that no value leaves 64 bits, though bounds as coarse as these may.
Bounds spanning(std::initializer_list<Wide> values) {
  const auto limited = [](Wide value) {
    return static_cast<int64_t>(std::clamp<Wide>(value, kInt64.low, kInt64.high));
  };
  return {limited(std::min(values)), limited(std::max(values))};
}

at::ScalarType type_for(const Bounds& bounds) { return bounds.within(kInt32) ? at::kInt : at::kLong; }

/// A scalar operand is made in the right type, so that the file holds no casts of constants.
Id operand(const Term& a, at::ScalarType type) {
  const bool is_scalar = a.shape.empty() && a.bounds.low == a.bounds.high;
  return is_scalar ? a.builder->constant(at::scalar_tensor(a.bounds.low, type)) : a.as(type).id;
}

Term apply(std::string_view op, const Term& a, const Term& b, const Bounds& result) {
  const at::ScalarType type = type_for(result.joined(a.bounds).joined(b.bounds));
  const Id id = a.builder->add(op, {operand(a, type), operand(b, type)});
  return {a.builder, id, type, at::infer_size(a.shape, b.shape), result};
}

Wide floor_of(Wide value, int64_t divisor) { return value / divisor - (value % divisor < 0 ? 1 : 0); }

Term reduce(std::string_view op, const Term& a, int64_t axis, const Bounds& result) {
  if (a.shape[axis] == 1) return a;
  const Term operand = a.as(type_for(result.joined(a.bounds)));
  Shape shape = a.shape;
  shape[axis] = 1;
  return {a.builder, a.builder->add(op, {operand.id}, {{"axes", Shape{axis}}}), operand.type, shape, result};
}

}  // namespace

Bounds Bounds::of(at::ScalarType type) {
  const auto half = int64_t{1} << (8 * std::min<size_t>(at::elementSize(type), 4) - 1);
  return type == at::kLong ? kInt64 : Bounds{-half, half - 1};
}

Term Term::constant(Builder& builder, const at::Tensor& values) {
  const auto [low, high] = values.aminmax();
  return {&builder,
          builder.constant(values),
          values.scalar_type(),
          values.sizes().vec(),
          {low.item<int64_t>(), high.item<int64_t>()}};
}

Term Term::scalar(int64_t value) const { return {builder, kOmitted, type_for({value, value}), {}, {value, value}}; }

Term Term::numbers(const std::vector<int64_t>& values, const Shape& constant_shape) const {
  const auto [low, high] = std::ranges::minmax(values);
  if (low == high) return scalar(low);
  return constant(*builder, at::tensor(values, at::kLong).to(type_for({low, high})).reshape(constant_shape));
}

Term Term::as(at::ScalarType new_type) const {
  if (id == kOmitted) return {builder, operand(*this, new_type), new_type, shape, bounds};
  return new_type == type ? *this : Term{builder, builder->cast(id, new_type), new_type, shape, bounds};
}

Term Term::assuming(const Bounds& known) const {
  Term result = *this;
  result.bounds = {std::clamp(known.low, bounds.low, bounds.high), std::clamp(known.high, bounds.low, bounds.high)};
  return result;
}

Term Term::reshaped(const Shape& new_shape) const {
  return new_shape == shape ? *this : moved(builder->reshape(id, new_shape), new_shape);
}

Term Term::permuted(const Shape& order) const {
  Shape new_shape;
  Shape long_axes;
  for (const int64_t axis : order) {
    new_shape.push_back(shape[axis]);
    if (shape[axis] > 1) long_axes.push_back(axis);
  }
  if (std::ranges::is_sorted(long_axes)) return reshaped(new_shape);
  return moved(builder->add("Transpose", {id}, {{"perm", order}}), new_shape);
}

Term Term::expanded(const Shape& new_shape) const {
  const Term written = as(type);
  if (element_count(shape) == element_count(new_shape)) return written.reshaped(new_shape);
  return moved(builder->add("Expand", {written.id, builder->list(new_shape)}), new_shape);
}

Term Term::sliced(int64_t axis, int64_t start, int64_t count, int64_t step) const {
  if (count == shape[axis]) return *this;
  Shape new_shape = shape;
  new_shape[axis] = count;
  return moved(builder->slice(id, axis, start, count, step), new_shape);
}

Term Term::padded(const Shape& before, const Shape& after, int64_t value) const {
  Shape new_shape = shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) new_shape[axis] += before[axis] + after[axis];
  if (new_shape == shape) return *this;
  const Bounds result = bounds.joined({value, value});
  const at::ScalarType new_type = type_for(result);
  return {builder, builder->pad(as(new_type).id, before, after, operand(scalar(value), new_type)), new_type, new_shape,
          result};
}

Term Term::gathered(int64_t axis, const Term& indices) const {
  Shape new_shape = shape;
  new_shape.insert(new_shape.erase(new_shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  return moved(builder->add("Gather", {id, indices.promoted().id}, {{"axis", axis}}), new_shape);
}

Term operator+(const Term& a, const Term& b) {
  if (b.id == kOmitted && b.bounds.low == 0) return a;
  return apply("Add", a, b, spanning({Wide{a.bounds.low} + b.bounds.low, Wide{a.bounds.high} + b.bounds.high}));
}

Term operator-(const Term& a, const Term& b) {
  return apply("Sub", a, b, spanning({Wide{a.bounds.low} - b.bounds.high, Wide{a.bounds.high} - b.bounds.low}));
}

Term operator*(const Term& a, const Term& b) {
  const Wide low = a.bounds.low;
  const Wide high = a.bounds.high;
  return apply("Mul", a, b,
               spanning({low * b.bounds.low, low * b.bounds.high, high * b.bounds.low, high * b.bounds.high}));
}

Term operator/(const Term& a, const Term& b) {
  const Wide low = a.bounds.low;
  const Wide high = a.bounds.high;
  if (b.bounds.low <= 0) return apply("Div", a, b, spanning({low, high, -low, -high}));
  return apply("Div", a, b,
               spanning({low / b.bounds.low, low / b.bounds.high, high / b.bounds.low, high / b.bounds.high}));
}

// ONNX's Div rounds toward zero, and its BitShift takes no signed types.
Term floor_divide(const Term& a, int64_t divisor) {
  if (divisor == 1) return a;
  if (a.bounds.low >= 0) return a / a.scalar(divisor);
  const Bounds result = spanning({floor_of(a.bounds.low, divisor), floor_of(a.bounds.high, divisor)});
  const Wide lift = -Wide{result.low} * divisor;
  if (fits_64_bits(lift) && fits_64_bits(a.bounds.high + lift)) {
    return (a + static_cast<int64_t>(lift)) / a.scalar(divisor) + result.low;
  }
  return (a - apply("Mod", a, a.scalar(divisor), {0, divisor - 1})) / a.scalar(divisor);
}

Term operator>>(const Term& a, int bits) { return floor_divide(a, int64_t{1} << bits); }

Term round_shift(const Term& a, int bits) { return (a + ((int64_t{1} << bits) >> 1)) >> bits; }

Condition test(std::string_view op, const Term& a, int64_t b) {
  const Term result = apply(op, a, a.scalar(b), {});
  return {result.id, result.shape};
}

Term select(const Condition& condition, const Term& a, const Term& b) {
  const Bounds result = a.bounds.joined(b.bounds);
  const at::ScalarType type = type_for(result);
  return {a.builder, a.builder->add("Where", {condition.id, operand(a, type), operand(b, type)}), type,
          at::infer_size(condition.shape, at::infer_size(a.shape, b.shape)), result};
}

Term to_term(Builder& builder, const Condition& condition) {
  return {&builder, builder.cast(condition.id, at::kInt), at::kInt, condition.shape, {0, 1}};
}

Term clamp(const Term& a, const Bounds& limits) {
  if (a.bounds.within(limits)) return a;
  const Bounds result{std::clamp(a.bounds.low, limits.low, limits.high),
                      std::clamp(a.bounds.high, limits.low, limits.high)};
  if (a.bounds.joined(result).within(kInt32)) {
    const Id id = a.builder->add(
        "Clip", {a.as(at::kInt).id, operand(a.scalar(result.low), at::kInt), operand(a.scalar(result.high), at::kInt)});
    return {a.builder, id, at::kInt, a.shape, result};
  }
  // ONNX Runtime's Clip, Min and Max are wrong for some int64 values.
  Term limited = a;
  if (a.bounds.low < limits.low) limited = select(test("Less", a, limits.low), a.scalar(limits.low), limited);
  if (a.bounds.high > limits.high) limited = select(test("Greater", a, limits.high), a.scalar(limits.high), limited);
  return limited.assuming(result);
}

Term shift_and_clamp(const Term& a, int64_t offset, int bits, int64_t zero_point, const Bounds& limits) {
  // With the lower limit moved to zero, it does not matter which way negative quotients round.
  const Wide lift = offset + (Wide{zero_point} - limits.low) * (Wide{1} << bits);
  if (bits == 0 || !fits_64_bits(lift) || !fits_64_bits(a.bounds.low + lift) || !fits_64_bits(a.bounds.high + lift)) {
    return clamp(((a + offset) >> bits) + zero_point, limits);
  }
  const Term quotient = (a + static_cast<int64_t>(lift)) / a.scalar(int64_t{1} << bits);
  return clamp(quotient, {0, limits.high - limits.low}) + limits.low;
}

Term sum(const Term& a, int64_t axis) {
  const int64_t length = a.shape[axis];
  const Bounds result = spanning({Wide{a.bounds.low} * length, Wide{a.bounds.high} * length});
  constexpr int64_t kExactInDouble = int64_t{1} << 53;
  if (result.within({-kExactInDouble, kExactInDouble})) return reduce("ReduceSum", a, axis, result);
  // A runtime may accumulate ReduceSum in floating point.
  const Id running = a.builder->add("CumSum", {a.as(at::kLong).id, operand(a.scalar(axis), at::kLong)});
  return Term{a.builder, running, at::kLong, a.shape, result}.sliced(axis, length - 1, 1);
}

Term maximum(const Term& a, int64_t axis) { return reduce("ReduceMax", a, axis, a.bounds); }

Term minimum(const Term& a, int64_t axis) { return reduce("ReduceMin", a, axis, a.bounds); }

}  // namespace itc::onnx_export
