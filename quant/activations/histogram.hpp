#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace itc::quant {

/// Bins that follow the bits of a float, 64 to an octave, for the 20 octaves up to the largest magnitude. They need no
/// range in advance, so histograms of single batches add up exactly. Bin 0 of each sign holds all that is smaller.
class Bins {
 public:
  static constexpr int kPerSign = 20 * 64;
  static constexpr int kCount = 2 * kPerSign;

  explicit Bins(float largest_magnitude = 0) : base_(key(largest_magnitude) - (kPerSign - 1)) {}

  /// Negative values take the upper half of the bins. Infinities and NaN go to the top bin of their sign.
  [[nodiscard]] int index(float x) const {
    const int bin = key(x) - base_;
    return (bin < 0           ? 0
            : bin >= kPerSign ? kPerSign - 1
                              : bin) +
           static_cast<int>(std::bit_cast<uint32_t>(x) >> 31) * kPerSign;
  }

  /// The middle of a bin; 0 for bin 0 of either sign.
  [[nodiscard]] float centre(int index) const;

  [[nodiscard]] bool reaches_further_than(const Bins& other) const { return base_ > other.base_; }

 private:
  static constexpr int kDroppedBits = 17;
  static int key(float x) { return static_cast<int>((std::bit_cast<uint32_t>(x) & 0x7fffffffU) >> kDroppedBits); }

  int base_;
};

struct Histogram {
  Histogram() = default;
  Histogram(std::span<const float> values, float largest_magnitude);

  void merge(Histogram other);

  /// Of the values that are not zero.
  [[nodiscard]] float median_magnitude() const;

  Bins bins;
  std::vector<double> counts;
};

}  // namespace itc::quant
