#pragma once

// Pixels as Pillow gives them to torchvision, bit for bit.

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/image_options.hpp"

namespace itc::frontend {

struct Image {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;         ///< Grey, RGB or RGBA.
  std::vector<uint8_t> pixels;  ///< [height][width][channels]
  bool was_grey = false;
};

[[nodiscard]] bool starts_image(std::string_view bytes);

/// Decodes PNG or JPEG to 1, 3 or 4 channels. Throws UserError.
[[nodiscard]] Image decode_image(std::string_view bytes, int64_t channels);

/// What happens to one axis: it is scaled to `resized`, of which the middle `kept` remain, with black around if need
/// be.
struct Extent {
  int64_t resized = 0;
  int64_t kept = 0;
};

[[nodiscard]] Image resize_and_crop(const Image& image, Extent rows, Extent columns, Interpolation interpolation);

}  // namespace itc::frontend
