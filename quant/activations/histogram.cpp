#include "quant/activations/histogram.hpp"

#include <algorithm>
#include <array>

namespace itc::quant {

float Bins::centre(int index) const {
  const int bin = index % kPerSign;
  if (bin == 0 || bin + base_ <= 0) return 0;
  const auto magnitude = std::bit_cast<float>(static_cast<uint32_t>(2 * (bin + base_) + 1) << (kDroppedBits - 1));
  return index < kPerSign ? magnitude : -magnitude;
}

Histogram::Histogram(std::span<const float> values, float largest_magnitude)
    : bins(largest_magnitude), counts(Bins::kCount) {
  // Neighbours often share a bin, so they count in separate tables and need not wait for each other.
  constexpr size_t kTables = 4;
  constexpr size_t kBlock = 512;
  std::vector<uint32_t> tables(kTables * Bins::kCount);
  std::array<int, kBlock> indices{};
  for (size_t first = 0; first < values.size(); first += kBlock) {
    const size_t count = std::min(kBlock, values.size() - first);
    for (size_t i = 0; i < count; ++i) indices[i] = bins.index(values[first + i]) * kTables + i % kTables;
    for (size_t i = 0; i < count; ++i) ++tables[indices[i]];
  }
  for (size_t i = 0; i < tables.size(); ++i) counts[i / kTables] += tables[i];
}

void Histogram::merge(Histogram other) {
  if (counts.empty() || other.bins.reaches_further_than(bins)) std::swap(*this, other);
  for (int i = 0; i < std::ssize(other.counts); ++i) {
    if (other.counts[i] != 0) counts[bins.index(other.bins.centre(i))] += other.counts[i];
  }
}

float Histogram::median_magnitude() const {
  std::vector<double> up_to(Bins::kPerSign);
  for (int bin = 1; bin < Bins::kPerSign; ++bin)
    up_to[bin] = up_to[bin - 1] + counts[bin] + counts[Bins::kPerSign + bin];
  return bins.centre(static_cast<int>(std::ranges::lower_bound(up_to, up_to.back() / 2) - up_to.begin()));
}

}  // namespace itc::quant
