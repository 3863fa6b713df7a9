#pragma once

#include <functional>
#include <string>

#include "fuzz/model.hpp"
#include "fuzz/random.hpp"
#include "fuzz/registry.hpp"

namespace itc::fuzz {

/// A model that is being grown, as generators see it. Later operators may read the results of a generator's last call.
class Growth : public Random {
 public:
  /// A random valid model of a few operators.
  [[nodiscard]] static Model grow(const Registry& registry, uint64_t seed);

  /// A tensor that depends on an input and has a rank in the range: most often the latest result.
  Ref operand(int64_t lowest_rank = 1, int64_t highest_rank = 5, at::ScalarType type = at::kFloat);
  /// The same for an operator that also takes integers.
  Ref numeric_operand(int64_t lowest_rank = 1) { return operand(lowest_rank, 5, chance(0.1) ? at::kLong : at::kFloat); }
  /// The same for an operator that takes any type.
  Ref any_operand(int64_t lowest_rank = 1);
  /// An earlier result, an argument or a constant of this shape.
  Ref tensor(const Shape& shape, at::ScalarType type = at::kFloat);
  /// The same, with a shape that broadcasts against x.
  Ref partner(Ref x) { return partner(x, type(x)); }
  Ref partner(Ref x, at::ScalarType partner_type);
  /// x, or a function of it, that stays clear of zero and below.
  Ref positive(Ref x);
  /// Indices from `low` to `high`, as an argument or a constant.
  Ref indices(const Shape& shape, int64_t low, int64_t high);

  /// `samples` has one axis more than the argument, of kSampleCount.
  Ref argument(const at::Tensor& samples);
  Ref constant(const at::Tensor& values);
  /// Output channels first, scaled so that the result is about as large as the input.
  Ref weights(const Shape& shape);
  /// Left out half of the time.
  Argument optional_bias(int64_t channels);

  /// Runs the call on every sample and returns its first result. Throws c10::Error if PyTorch rejects it.
  Ref call(std::string target, Arguments arguments);
  /// The results of the latest call.
  [[nodiscard]] Refs results() const { return model_.calls.back().results; }
  /// Says that the size of a result depends on the data.
  Ref with_length(Ref x);

  [[nodiscard]] Shape shape(Ref x) const { return model_[x].samples[0].sizes().vec(); }
  [[nodiscard]] int64_t rank(Ref x) const { return model_[x].samples[0].dim(); }
  [[nodiscard]] at::ScalarType type(Ref x) const { return model_[x].samples[0].scalar_type(); }
  /// All samples, stacked.
  [[nodiscard]] at::Tensor samples(Ref x) const;
  /// An axis of x; the first, which is often the batch, only rarely.
  int64_t axis(Ref x) { return integer(rank(x) > 1 && chance(0.9) ? 1 : 0, rank(x) - 1); }
  /// The axis as users write it: from the end half of the time.
  int64_t either_way(Ref x, int64_t position) { return coin() ? position : position - rank(x); }

 private:
  Growth(const Registry& registry, uint64_t seed) : Random(seed), registry_(registry) {}

  bool try_operator(const Operator& op);
  Ref add_value(Value value);
  Refs available(const std::function<bool(Ref)>& fits) const;
  Ref new_argument(const Shape& shape, at::ScalarType type);
  at::Tensor leaf_values(const Shape& shape, int64_t channel_axis, at::ScalarType type);

  const Registry& registry_;
  Model model_;
  Refs pool_;  ///< What operators may read, oldest first.
  Refs results_;
  std::string op_;
};

}  // namespace itc::fuzz
