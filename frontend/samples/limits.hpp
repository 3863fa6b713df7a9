#pragma once

// What files of samples may ask for, beside the limits of all files. docs/limits.md lists them.

#include "frontend/files/limits.hpp"

namespace itc::frontend {

constexpr int64_t kMaxSamples = int64_t{1} << 30;
constexpr int64_t kMaxHeaderBytes = 1 << 16;  ///< Of an .npy file.
constexpr int64_t kMaxPixels = 1 << 28;       ///< Of one image.
constexpr int64_t kMaxImageSide = 1 << 14;    ///< For --resize and --crop.
constexpr int64_t kMaxCellBytes = 1 << 20;
constexpr int64_t kMaxTitleRows = 50;  ///< Above the first sample of a table.

}  // namespace itc::frontend
