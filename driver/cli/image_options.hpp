#pragma once

#include <CLI/CLI.hpp>

#include "ir/image_options.hpp"

namespace itc::cli {

constexpr const char* kImagesAsQuantized = "Images (by default as they were given to the quantizer)";

/// Declares --resize, --crop, --interpolation, --white, --mean and --std, under that heading of the help.
void add_image_options(CLI::App& app, ImageOptions& options, const std::string& group);

}  // namespace itc::cli
