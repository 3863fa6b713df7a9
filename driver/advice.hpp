#pragma once

#include <vector>

#include "driver/report.hpp"

namespace itc {

/// For the few layers with the largest shares of the error, the option that would lessen it.
[[nodiscard]] std::vector<Advice> advise(const Report& report);

}  // namespace itc
