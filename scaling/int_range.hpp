#pragma once

#include <cstdint>

namespace itc {

/// The lowest integer of a range. A narrow signed range drops its lowest value.
[[nodiscard]] int64_t min_int(bool is_signed, bool narrow_range, int bit_width);

/// The highest integer of a range. A narrow unsigned range drops its highest value.
[[nodiscard]] int64_t max_int(bool is_signed, bool narrow_range, int bit_width);

}  // namespace itc
