#include "fuzz/growth.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>

#include "ir/error.hpp"

namespace itc::fuzz {
namespace {

constexpr int64_t kLargestArgument = 2500;
constexpr int64_t kLargestResult = 12000;
constexpr double kLargestMagnitude = 1e4;

bool is_usable(const Value& value) {
  return std::ranges::all_of(value.samples, [&](const at::Tensor& sample) {
    if (!sample.defined()) return false;
    if (sample.numel() == 0) return value.has_length;
    if (!value.has_length && sample.sizes() != value.samples[0].sizes()) return false;
    return sample.numel() <= kLargestResult && sample.to(at::kFloat).abs().max().item<float>() <= kLargestMagnitude;
  });
}

Shape with_samples(Shape shape) {
  shape.insert(shape.begin(), kSampleCount);
  return shape;
}

}  // namespace

Model Growth::grow(const Registry& registry, uint64_t seed) {
  std::vector<double> weights;
  for (const Operator& op : registry.list()) weights.push_back(op.generate ? op.weight : 0);
  if (std::ranges::max(weights) == 0) throw UserError("the registry has only leaves; add an operator to it");
  Growth growth(registry, seed);
  constexpr int kTriesPerOperator = 8;
  for (int64_t wanted = growth.integer(1, 8), failures = 0; wanted > 0;) {
    const Operator& op = registry.list()[growth.weighted(weights)];
    int tries = 0;
    while (tries < kTriesPerOperator && !growth.try_operator(op)) ++tries;
    if (tries < kTriesPerOperator) --wanted;
    ensure(tries < kTriesPerOperator || ++failures < 100, "PyTorch rejects all that the generator of {} makes",
           op.name);
  }
  Model& model = growth.model_;
  std::vector<bool> is_read(model.values.size());
  for (const Call& call : model.calls) {
    for (const Ref ref : operands_of(call)) is_read[ref.id] = true;
  }
  for (const Ref ref : growth.results_) {
    if (!is_read[ref.id] || growth.chance(0.05)) model.outputs.push_back(ref);
  }
  model.prune();
  return std::move(model);
}

bool Growth::try_operator(const Operator& op) {
  const size_t value_count = model_.values.size();
  const size_t call_count = model_.calls.size();
  const size_t pool_size = pool_.size();
  op_ = op.name;
  bool is_valid = false;
  try {
    op.generate(*this);
    is_valid = model_.calls.size() > call_count && std::ranges::all_of(results(), [&](Ref ref) {
                 return model_[ref].depends_on_input && is_usable(model_[ref]);
               });
  } catch (const c10::Error&) {
    is_valid = false;
  }
  if (!is_valid) {
    model_.values.resize(value_count);
    model_.calls.resize(call_count);
    pool_.resize(pool_size);
    return false;
  }
  for (const Ref ref : results()) {
    results_.push_back(ref);
    if (!model_[ref].has_length) pool_.push_back(ref);
  }
  return true;
}

Ref Growth::add_value(Value value) {
  model_.values.push_back(std::move(value));
  return {static_cast<int>(model_.values.size() - 1)};
}

Refs Growth::available(const std::function<bool(Ref)>& fits) const {
  Refs found;
  std::ranges::copy_if(pool_, std::back_inserter(found), fits);
  return found;
}

at::Tensor Growth::leaf_values(const Shape& shape, int64_t channel_axis, at::ScalarType type) {
  if (type == at::kBool) return uniform(shape, 0, 1).lt(pick({0.1, 0.5, 0.5, 0.9}));
  if (type == at::kLong) return integers(shape, pick({0, 0, -5}), pick({3, 9, 300}));
  return awkward(shape, channel_axis) * pick({1.0, 1.0, 1.0, 1.0, 0.02, 0.3, 4.0, 25.0});
}

Ref Growth::new_argument(const Shape& shape, at::ScalarType type) {
  TORCH_CHECK(element_count(shape) <= kLargestResult);
  const bool is_picture = type == at::kFloat && chance(0.04);
  return argument(is_picture ? integers(with_samples(shape), 0, 255).to(type)
                             : leaf_values(with_samples(shape), 2, type));
}

Ref Growth::argument(const at::Tensor& samples) {
  return pool_.emplace_back(add_value({.role = Value::Role::Input, .samples = samples.contiguous().unbind()}));
}

Ref Growth::constant(const at::Tensor& values) {
  return add_value({.role = Value::Role::Constant,
                    .samples = std::vector(kSampleCount, values.contiguous()),
                    .depends_on_input = false});
}

Ref Growth::weights(const Shape& shape) {
  TORCH_CHECK(element_count(shape) <= 4 * kLargestResult);
  return constant(awkward(shape, 0) / std::sqrt(element_count(std::span(shape).subspan(1))));
}

Argument Growth::optional_bias(int64_t channels) {
  if (coin()) return Default{};
  return constant(normal({channels}) * pick({0.1, 1.0, 1.0, 10.0}));
}

Ref Growth::operand(int64_t lowest_rank, int64_t highest_rank, at::ScalarType wanted) {
  const Refs fitting =
      available([&](Ref x) { return type(x) == wanted && rank(x) >= lowest_rank && rank(x) <= highest_rank; });
  if (!fitting.empty() && weighted(std::array{12.0, registry_.get("arg").weight}) == 0) {
    return chance(0.75) ? fitting.back() : pick(fitting);
  }
  Shape sizes(std::clamp<int64_t>(pick({1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 5}), lowest_rank, highest_rank), 1);
  const bool is_batch_of_one = sizes.size() > 1 && chance(0.85);
  for (const int64_t position : permutation(std::ssize(sizes))) {
    const int64_t largest = position == 0 && sizes.size() > 1 ? 3 : position < 2 || sizes.size() < 4 ? 70 : 17;
    if (position > 0 || !is_batch_of_one)
      sizes[position] = size(std::min(largest, kLargestArgument / element_count(sizes)));
  }
  return new_argument(sizes, wanted);
}

Ref Growth::any_operand(int64_t lowest_rank) {
  return chance(0.04) ? operand(lowest_rank, 5, at::kBool) : numeric_operand(lowest_rank);
}

Ref Growth::tensor(const Shape& sizes, at::ScalarType wanted) {
  const Refs fitting = available([&](Ref x) { return type(x) == wanted && shape(x) == sizes; });
  const double reuse = fitting.empty() ? 0 : fitting.size() == 1 ? 0.5 : 5;
  const size_t source = weighted(std::array{reuse, registry_.get("arg").weight, registry_.get("constant").weight});
  if (source == 0) return pick(fitting);
  if (source == 1 && !sizes.empty()) return new_argument(sizes, wanted);
  TORCH_CHECK(element_count(sizes) <= kLargestResult);
  return constant(leaf_values(sizes, 1, wanted));
}

Ref Growth::partner(Ref x, at::ScalarType partner_type) {
  Shape sizes = shape(x);
  if (coin()) {
    for (int64_t& length : sizes) length = coin() ? 1 : length == 1 && chance(0.1) ? 3 : length;
    if (chance(0.3)) sizes.erase(sizes.begin(), sizes.begin() + integer(0, rank(x)));
  }
  return tensor(sizes, partner_type);
}

Ref Growth::positive(Ref x) {
  constexpr double kClearOfZero = 0.05;
  if (samples(x).min().item<double>() > kClearOfZero) return x;
  const Ref magnitude = call("abs", {x});
  return call("add.Tensor", {magnitude, real(kClearOfZero, 2)});
}

Ref Growth::indices(const Shape& sizes, int64_t low, int64_t high) {
  const bool is_argument = weighted(std::array{registry_.get("arg").weight, registry_.get("constant").weight}) == 0;
  if (!is_argument) return constant(integers(sizes, low, high));
  return argument(integers(with_samples(sizes), low, high));
}

Ref Growth::call(std::string target, Arguments arguments) {
  Call added{.target = std::move(target), .arguments = std::move(arguments), .op = op_};
  std::vector<Value> values;
  for (int64_t sample = 0; sample < kSampleCount; ++sample) {
    const std::vector<at::Tensor> tensors = execute(model_, added, [&](Ref x) { return model_[x].samples[sample]; });
    values.resize(tensors.size());
    for (size_t k = 0; k < tensors.size(); ++k) values[k].samples.push_back(tensors[k]);
  }
  for (Value& value : values) {
    TORCH_CHECK(value.samples[0].defined() && value.samples[0].numel() <= 4 * kLargestResult);
    if (schema_of(added).returns()[0].type()->kind() == c10::TypeKind::NumberType) value.role = Value::Role::Number;
    value.depends_on_input = std::ranges::any_of(operands_of(added), [&](Ref x) { return model_[x].depends_on_input; });
    added.results.push_back(add_value(std::move(value)));
  }
  return model_.calls.emplace_back(std::move(added)).results.front();
}

Ref Growth::with_length(Ref x) {
  TORCH_CHECK(std::ranges::any_of(model_[x].samples, &at::Tensor::numel));  // What is always empty is no model.
  model_.values[x.id].has_length = true;
  return x;
}

at::Tensor Growth::samples(Ref x) const { return at::stack(model_[x].samples); }

}  // namespace itc::fuzz
