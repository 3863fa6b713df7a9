#include "scaling/int_scaling.hpp"

#include <ATen/ATen.h>

#include <stdexcept>

namespace itc {
namespace {

bool signedness(std::optional<bool> of_call, std::optional<bool> of_constructor) {
  if (!of_call && !of_constructor) {
    throw std::invalid_argument("signedness is missing: give it to the constructor or to the call");
  }
  return of_call ? *of_call : *of_constructor;
}

template <class BitWidth>
auto threshold_integer(bool is_signed, bool narrow_range, const BitWidth& bit_width) {
  return is_signed ? -min_int(true, narrow_range, bit_width) : max_int(false, narrow_range, bit_width);
}

}  // namespace

at::Tensor min_int(bool is_signed, bool narrow_range, const at::Tensor& bit_width) {
  return is_signed ? (narrow_range ? 1 : 0) - at::pow(2, bit_width - 1) : at::zeros_like(bit_width);
}

at::Tensor max_int(bool is_signed, bool narrow_range, const at::Tensor& bit_width) {
  return is_signed ? at::pow(2, bit_width - 1) - 1 : at::pow(2, bit_width) - (narrow_range ? 2 : 1);
}

int64_t IntScaling::operator()(int bit_width, std::optional<bool> is_signed) const {
  return threshold_integer(signedness(is_signed, is_signed_), narrow_range_, bit_width);
}

at::Tensor IntScaling::operator()(const at::Tensor& bit_width, std::optional<bool> is_signed) const {
  return threshold_integer(signedness(is_signed, is_signed_), narrow_range_, bit_width);
}

int64_t PowerOfTwoIntScaling::operator()(int bit_width, std::optional<bool> is_signed) const {
  return max_int(signedness(is_signed, is_signed_), false, bit_width) + 1;
}

at::Tensor PowerOfTwoIntScaling::operator()(const at::Tensor& bit_width, std::optional<bool> is_signed) const {
  return max_int(signedness(is_signed, is_signed_), false, bit_width) + 1;
}

}  // namespace itc
