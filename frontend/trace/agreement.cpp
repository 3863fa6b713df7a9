#include "frontend/trace/agreement.hpp"

#include <ATen/ATen.h>

namespace itc::frontend {

bool agree(const at::Tensor& expected, const at::Tensor& actual, double relative, double tolerance) {
  if (expected.sizes() != actual.sizes() || expected.is_floating_point() != actual.is_floating_point()) return false;
  if (expected.numel() == 0 || expected.is_set_to(actual)) return true;
  if (!expected.is_floating_point()) return expected.to(actual.scalar_type()).equal(actual);
  const auto largest = [](const at::Tensor& x) { return x.abs().amax().item<double>(); };
  const double error = largest(expected - actual);
  if (std::isfinite(error)) return error <= tolerance + relative * largest(expected);
  const at::Tensor wanted = expected.nan_to_num(0, 1e30, -1e30).clamp(-1e30, 1e30);
  const at::Tensor errors = (wanted - actual.clamp(-1e30, 1e30)).masked_fill(expected.isnan(), 0);
  return largest(errors) <= tolerance + relative * largest(expected.nan_to_num(0, 0, 0));
}

}  // namespace itc::frontend
