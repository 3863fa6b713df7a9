#include "fuzz/random.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <numeric>

namespace itc::fuzz {

size_t Random::weighted(std::span<const double> weights) {
  const double heaviest = std::ranges::max(weights);  // Dividing by it keeps the sum finite.
  double total = 0;
  for (const double weight : weights) total += weight / heaviest;
  double rest = real(0, total);
  for (size_t position = 0; position + 1 < weights.size(); ++position) {
    rest -= weights[position] / heaviest;
    if (rest < 0) return position;
  }
  return weights.size() - 1;
}

Shape Random::permutation(int64_t count) {
  Shape order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = count - 1; i > 0; --i) std::swap(order[i], order[integer(0, i)]);
  return order;
}

int64_t Random::size(int64_t largest) {
  const int64_t tile = pick({2, 4, 4, 8, 8, 12, 16, 16, 32, 48, 64, 128});
  const int64_t near_tile = tile + pick({-1, 0, 0, 1});
  return near_tile <= largest && chance(0.8) ? near_tile : integer(1, std::max<int64_t>(largest, 1));
}

double Random::number() {
  const double magnitude = coin() ? pick({0.125, 0.5, 1.0, 2.0, 3.0}) : real(0.05, 4);
  return chance(0.3) ? -magnitude : magnitude;
}

at::Tensor Random::uniform(const Shape& shape, double low, double high) {
  at::Tensor tensor = at::empty(shape, at::kFloat);
  std::generate_n(tensor.data_ptr<float>(), tensor.numel(), [&] { return static_cast<float>(real(low, high)); });
  return tensor;
}

at::Tensor Random::normal(const Shape& shape) {
  constexpr double kAlmostOne = 0.9999;
  return uniform(shape, -kAlmostOne, kAlmostOne).erfinv_().mul_(std::numbers::sqrt2);
}

at::Tensor Random::integers(const Shape& shape, int64_t low, int64_t high) {
  at::Tensor tensor = at::empty(shape, at::kLong);
  std::generate_n(tensor.data_ptr<int64_t>(), tensor.numel(), [&] { return integer(low, high); });
  return tensor;
}

at::Tensor Random::awkward(const Shape& shape, int64_t channel_axis) {
  at::Tensor values = normal(shape);
  Shape channels(shape.size(), 1);
  if (channel_axis < std::ssize(shape)) channels[channel_axis] = shape[channel_axis];
  switch (integer(0, 15)) {
    case 0: return values * uniform(channels, 0, 1).gt(0.4);           // Dead channels.
    case 1: return values * uniform(channels, -8, 1).exp();            // Channels of very different sizes.
    case 2: return values * (uniform(shape, 0, 1).lt(0.01) * 30 + 1);  // Outliers.
    case 3: return values.sign();                                      // Full scale.
    case 4: return uniform(channels, -1, 1).sign() * at::where(values > -2, 1.0, 0.0).to(at::kFloat);  // Largest sums.
    case 5: return values.relu();
    case 6: return values + number() * 2;
    case 7: return (values * 2).round();  // Ties.
    default: return values;
  }
}

}  // namespace itc::fuzz
