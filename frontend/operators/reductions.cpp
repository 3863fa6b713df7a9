#include <ATen/ATen.h>

#include <cmath>

#include "frontend/operators/table.hpp"

namespace itc::frontend {
namespace {

using hir::Function;
using enum hir::Reduce::Kind;

/// Each further element of a top-k costs a pass over the axis.
constexpr int64_t kMaxTopCount = 128;

Value reduced(const Call& call, const Value& x, hir::Reduce::Kind kind) {
  return reduce(x, kind, call.integers("dim"));
}

/// Gives a result the shape of LibTorch's, which has no axis of size 1 unless asked.
Value shaped(const Call& call, const Value& x) { return reshape(x, call.shape()); }

Value in_result_type(const Call& call) { return cast(call[0], call.results[0].scalar_type()); }

Rule plain(std::string_view names, hir::Reduce::Kind kind) {
  return {names, [=](Call& call) { return shaped(call, reduced(call, in_result_type(call), kind)); }};
}

Rule position(std::string_view names, hir::Reduce::Kind kind) {
  return {names,
          [=](Call& call) { return shaped(call, reduced(call, call.has("dim") ? call[0] : flatten(call[0]), kind)); }};
}

Values extreme(Call& call) {
  const bool is_max = call.name() == "max";
  if (call.has("other")) return {is_max ? maximum(call[0], call[1]) : minimum(call[0], call[1])};
  Values results = {shaped(call, reduced(call, call[0], is_max ? Max : Min))};
  if (call.has("dim")) results.push_back(shaped(call, reduced(call, call[0], is_max ? ArgMax : ArgMin)));
  return results;
}

Values variance(Call& call) {
  const Value x = call[0];
  supported_if(!x.length, "its input's size depends on the data");
  const Value mean = reduced(call, x, Mean);
  const double count = static_cast<double>(x.count()) / static_cast<double>(mean.count());
  const double correction = call.real("correction", call.real("unbiased", 1));
  Value spread = scaled(reduced(call, unary(x - mean, Function::Pow, 2), Mean), count / (count - correction));
  if (call.name().starts_with("std")) spread = unary(spread, Function::Sqrt);
  return {shaped(call, spread), shaped(call, mean)};
}

Value norm(Call& call) {
  const Value x = call[0];
  const double order = call.real("ord", call.real("p", 2));
  if (std::isinf(order)) return shaped(call, reduced(call, unary(x, Function::Abs), order > 0 ? Max : Min));
  if (order == 0) return shaped(call, reduced(call, cast(x, at::kBool), Sum));
  if (order == 1) return shaped(call, reduced(call, unary(x, Function::Abs), Sum));
  if (order == 2) return shaped(call, unary(reduced(call, unary(x, Function::Pow, 2), Sum), Function::Sqrt));
  const Value powers = unary(unary(x, Function::Abs), Function::Pow, order);
  return shaped(call, unary(reduced(call, powers, Sum), Function::Pow, 1 / order));
}

Value log_sum_exp(const Call& call, const Value& x) {
  return unary(reduced(call, unary(x, Function::Exp), Sum), Function::Log);
}

Value softmax(Call& call) {
  call.describe("Softmax", {{"dim", call.integer("dim")}});
  const Value x = call[0].rank() == 0 ? flatten(call[0]) : in_result_type(call);
  return shaped(call, emit(hir::Softmax{x.axis(call.integer("dim"))}, {x}));
}

Value log_softmax(Call& call) {
  call.describe("LogSoftmax", {{"dim", call.integer("dim")}});
  const Value shifted = call[0] - reduced(call, call[0], Max);
  return shifted - log_sum_exp(call, shifted);
}

Value running_sum(Call& call) {
  const int64_t size = call[0].size(call.integer("dim"));
  check_resample_size(size, size);
  return resample(in_result_type(call), call.integer("dim"), at::ones({size, size}).tril());
}

/// Each round doubles the factors that a position holds.
Value running_product(Call& call) {
  Value x = in_result_type(call);
  const int64_t axis = call.integer("dim");
  for (int64_t done = 1, size = x.size(axis); done < size; done *= 2) {
    x = splice(x, axis, done, slice(x, axis, done, size - done) * slice(x, axis, 0, size - done));
  }
  return x;
}

Value product(Call& call) {
  Value x = call.has("dim") ? in_result_type(call) : flatten(in_result_type(call));
  const int64_t axis = call.integer("dim");
  while (x.size(axis) > 1) {
    const int64_t half = x.size(axis) / 2;
    x = concat({slice(x, axis, 0, half) * slice(x, axis, half, half), slice(x, axis, 2 * half, x.size(axis) % 2)},
               axis);
  }
  return shaped(call, x);
}

/// Takes the extreme k times. One that is taken counts as the opposite extreme, so ties there need their own mask.
Values top_k(Call& call) {
  const Value x = call[0];
  const int64_t axis = x.axis(call.integer("dim"));
  const int64_t count = call.results[0].size(axis);
  supported_if(count <= kMaxTopCount, "at most 128 elements can be ranked");
  const bool largest = call.flag("largest") || call.flag("descending");
  Shape shape(x.rank(), 1);
  shape[axis] = x.size(axis);
  const Value floor = reduce(x, largest ? Min : Max, {axis});
  Value left = true;
  Values values;
  Values indices;
  for (int64_t i = 0; i < count; ++i) {
    const Value rest = i == 0 ? x : where(left, x, floor);
    values.push_back(reduce(rest, largest ? Max : Min, {axis}));
    indices.push_back(reduce(minimum(equal(rest, values.back()), left), ArgMax, {axis}));
    left = minimum(left, compare(hir::Compare::Relation::NotEqual, indices.back(), numbered(shape)));
  }
  // LibTorch leaves the order of ties open.
  const auto [sorted, order] = x.example.sort(/*stable=*/true, axis, largest);
  call.results[0].copy_(sorted.slice(axis, 0, count));
  call.results[1].copy_(order.slice(axis, 0, count));
  return {concat(values, axis), concat(indices, axis)};
}

}  // namespace

Rules reduction_rules() {
  return {
      plain("sum", Sum),
      plain("mean", Mean),
      plain("amax", Max),
      plain("amin", Min),
      {"any", [](Call& c) { return shaped(c, reduced(c, cast(c[0], at::kBool), Max)); }},
      {"all", [](Call& c) { return shaped(c, reduced(c, cast(c[0], at::kBool), Min)); }},
      {"count_nonzero", [](Call& c) { return shaped(c, reduced(c, cast(c[0], at::kBool), Sum)); }},
      position("argmax", ArgMax),
      position("argmin", ArgMin),
      {"max min", extreme},
      {"aminmax", [](Call& c) { return Values{shaped(c, reduced(c, c[0], Min)), shaped(c, reduced(c, c[0], Max))}; }},
      {"var std var_mean std_mean", variance},
      {"norm linalg_vector_norm", norm},
      {"softmax _softmax _safe_softmax", softmax},
      {"log_softmax _log_softmax", log_softmax},
      {"logsumexp",
       [](Call& c) {
         const Value largest = reduced(c, c[0], Max);
         return shaped(c, largest + log_sum_exp(c, c[0] - largest));
       }},
      {"cumsum", running_sum},
      {"cumprod", running_product},
      {"prod", product},
      {"topk sort", top_k},
  };
}

}  // namespace itc::frontend
