#pragma once

// Option values that are more than a number or a name. Each throws UserError for text that it cannot read.

#include <cstdint>
#include <string>

#include "driver/settings.hpp"

namespace itc::cli {

/// `1,3,32,32`, `1x3x32x32` or `(1, 3, 32, 32)`.
[[nodiscard]] Shape parse_shape(const std::string& text);

/// `0,255`, `-1:1` or `0..1`.
[[nodiscard]] InputRange parse_range(const std::string& text);

/// `65536`, `64k` or `1.5M`, in which a k is 1024 bytes.
[[nodiscard]] int64_t parse_size(const std::string& option, const std::string& text);

/// `features.*=4`, as the rule's pattern and bits.
[[nodiscard]] LayerRule parse_layer_rule(const std::string& text);

}  // namespace itc::cli
