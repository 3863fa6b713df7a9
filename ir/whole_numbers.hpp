#pragma once

#include <cstdint>

namespace itc {

/// For a value that is not negative.
[[nodiscard]] constexpr int64_t divide_up(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }

/// For a value that is not negative.
[[nodiscard]] constexpr int64_t round_up(int64_t value, int64_t step) { return divide_up(value, step) * step; }

}  // namespace itc
