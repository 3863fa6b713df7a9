#pragma once

#include "driver/report.hpp"
#include "driver/settings.hpp"

namespace itc {

/// Quantizes a model file and writes the results to the settings' folder. Throws UserError for bad input, and then
/// leaves earlier output as it was.
[[nodiscard]] Report quantize_model(Settings settings);

}  // namespace itc
