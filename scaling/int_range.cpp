#include "scaling/int_range.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace itc {
namespace {

int64_t level_count(int bit_width) {
  constexpr int kWidest = 62;
  if (bit_width < 1 || bit_width > kWidest) {
    throw std::invalid_argument(fmt::format("a bit width must be 1 to {}, not {}", kWidest, bit_width));
  }
  return int64_t{1} << bit_width;
}

}  // namespace

int64_t min_int(bool is_signed, bool narrow_range, int bit_width) {
  const int64_t levels = level_count(bit_width);
  return is_signed ? -levels / 2 + (narrow_range ? 1 : 0) : 0;
}

int64_t max_int(bool is_signed, bool narrow_range, int bit_width) {
  const int64_t levels = level_count(bit_width);
  return is_signed ? levels / 2 - 1 : levels - (narrow_range ? 2 : 1);
}

}  // namespace itc
