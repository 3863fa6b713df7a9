#pragma once

#include <cstdint>
#include <vector>

#include "ir/shape.hpp"

namespace itc {

enum class Interpolation : uint8_t { Default, Bilinear, Bicubic };

/// How an image file becomes a sample: torchvision's Resize, CenterCrop, ToTensor and Normalize. What is empty or 0 was
/// not asked for; docs/samples.md gives the defaults.
struct ImageOptions {
  Shape resize;  ///< The shorter side, or height and width.
  Shape crop;    ///< Both sides, or height and width.
  Interpolation interpolation = Interpolation::Default;
  double white = 0;               ///< The value of a full pixel before it is normalized.
  std::vector<double> mean;       ///< One for all channels, or one for each.
  std::vector<double> deviation;  ///< Likewise.
  bool operator==(const ImageOptions&) const = default;
};

}  // namespace itc
