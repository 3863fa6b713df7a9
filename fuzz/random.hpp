#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <initializer_list>
#include <random>
#include <span>

#include "ir/shape.hpp"

namespace itc::fuzz {

/// Seeded choices. They use no distribution of the standard library, whose results differ between its makers.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  /// Both ends included.
  int64_t integer(int64_t low, int64_t high) { return low + static_cast<int64_t>(engine_() % (high - low + 1)); }
  double real(double low, double high) { return low + (high - low) * static_cast<double>(engine_() >> 11) * 0x1p-53; }
  bool chance(double probability) { return real(0, 1) < probability; }
  bool coin() { return chance(0.5); }

  template <class Item>
  Item pick(std::initializer_list<Item> items) {
    return items.begin()[integer(0, std::ssize(items) - 1)];
  }
  template <class Items>
  auto pick(const Items& items) {
    return items[integer(0, std::ssize(items) - 1)];
  }
  /// A position, with a probability in proportion to its weight.
  size_t weighted(std::span<const double> weights);
  Shape permutation(int64_t count);

  /// A size up to `largest`, most often just below, at or above a size that kernels tile by.
  int64_t size(int64_t largest);
  /// A small factor or offset, of either sign and never 0.
  double number();

  at::Tensor normal(const Shape& shape);
  at::Tensor uniform(const Shape& shape, double low, double high);
  at::Tensor integers(const Shape& shape, int64_t low, int64_t high);
  /// Activations or weights, often awkward: dead channels along the axis, outliers, everything at full scale.
  at::Tensor awkward(const Shape& shape, int64_t channel_axis);

 private:
  std::mt19937_64 engine_;
};

}  // namespace itc::fuzz
