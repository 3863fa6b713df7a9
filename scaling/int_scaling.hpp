#pragma once

#include <cstdint>
#include <optional>

#include "scaling/int_range.hpp"

namespace at {
class Tensor;
}

namespace itc {

/// `min_int` and `max_int` for each element of a tensor of bit widths, in that tensor's type and differentiable.
[[nodiscard]] at::Tensor min_int(bool is_signed, bool narrow_range, const at::Tensor& bit_width);
[[nodiscard]] at::Tensor max_int(bool is_signed, bool narrow_range, const at::Tensor& bit_width);

/// The integer that a threshold maps to: `-min_int` when signed, `max_int` when unsigned.
/// Signedness given to a call wins over the constructor's; with neither, a call throws std::invalid_argument.
class IntScaling {
 public:
  explicit IntScaling(bool narrow_range, std::optional<bool> is_signed = {})
      : narrow_range_(narrow_range), is_signed_(is_signed) {}

  [[nodiscard]] int64_t operator()(int bit_width, std::optional<bool> is_signed = {}) const;
  [[nodiscard]] at::Tensor operator()(const at::Tensor& bit_width, std::optional<bool> is_signed = {}) const;

 private:
  bool narrow_range_;
  std::optional<bool> is_signed_;
};

/// The same for scales that are powers of two: the full range's `max_int + 1`.
class PowerOfTwoIntScaling {
 public:
  explicit PowerOfTwoIntScaling(std::optional<bool> is_signed = {}) : is_signed_(is_signed) {}

  [[nodiscard]] int64_t operator()(int bit_width, std::optional<bool> is_signed = {}) const;
  [[nodiscard]] at::Tensor operator()(const at::Tensor& bit_width, std::optional<bool> is_signed = {}) const;

 private:
  std::optional<bool> is_signed_;
};

}  // namespace itc
