// LibTorch's own resizing has weights of fewer bits than Pillow's, so its pixels differ from those used in training.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "frontend/samples/image.hpp"

namespace itc::frontend {
namespace {

constexpr int kWeightBits = 22;

double triangle(double x) { return std::max(1 - x, 0.0); }

/// Keys's cubic with a = -1/2.
double cubic(double x) { return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0; }

/// One new pixel as a weighted sum of old ones.
struct Taps {
  int64_t first = 0;
  std::vector<int32_t> weights;
};

std::vector<Taps> taps_for(int64_t size, Extent extent, Interpolation interpolation) {
  const bool is_cubic = interpolation == Interpolation::Bicubic;
  const double scale = static_cast<double>(size) / extent.resized;
  const double blur = std::max(scale, 1.0);
  const double reach = (is_cubic ? 2 : 1) * blur;
  // torchvision rounds half a pixel to even where it crops, and down where it pads.
  const int64_t spare = extent.resized - extent.kept;
  const int64_t start = spare >= 0 ? std::llrint(spare / 2.0) : spare / 2;
  std::vector<Taps> all(extent.kept);
  for (int64_t place = std::max<int64_t>(start, 0); place < std::min(start + extent.kept, extent.resized); ++place) {
    Taps& taps = all[place - start];
    const double centre = (place + 0.5) * scale;
    taps.first = std::max<int64_t>(std::floor(centre - reach + 0.5), 0);
    std::vector<double> weights;
    for (int64_t i = taps.first; i < std::min<int64_t>(std::floor(centre + reach + 0.5), size); ++i) {
      weights.push_back((is_cubic ? cubic : triangle)(std::abs((i - centre + 0.5) / blur)));
    }
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (const double weight : weights) taps.weights.push_back(std::lround(std::ldexp(weight / total, kWeightBits)));
  }
  return all;
}

/// Resamples the middle axis of [outer][size][inner].
std::vector<uint8_t> resampled(const std::vector<uint8_t>& pixels, int64_t size, int64_t inner,
                               const std::vector<Taps>& all) {
  std::vector<uint8_t> result(pixels.size() / size * all.size());
  uint8_t* target = result.data();
  for (size_t start = 0; start < pixels.size(); start += size * inner) {
    for (const Taps& taps : all) {
      for (int64_t i = 0; i < inner; ++i) {
        int32_t sum = 1 << (kWeightBits - 1);
        const uint8_t* source = &pixels[start + taps.first * inner + i];
        for (size_t k = 0; k < taps.weights.size(); ++k) sum += taps.weights[k] * source[k * inner];
        *target++ = std::clamp(sum >> kWeightBits, 0, 255);
      }
    }
  }
  return result;
}

}  // namespace

Image resize_and_crop(const Image& image, Extent rows, Extent columns, Interpolation interpolation) {
  const std::vector<uint8_t> narrowed =
      resampled(image.pixels, image.width, image.channels, taps_for(image.width, columns, interpolation));
  return {
      rows.kept, columns.kept, image.channels,
      resampled(narrowed, image.height, columns.kept * image.channels, taps_for(image.height, rows, interpolation))};
}

}  // namespace itc::frontend
