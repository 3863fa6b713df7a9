#pragma once

#include <functional>

#include "fuzz/trial.hpp"

namespace itc::fuzz {

/// A trial with as few calls and unusual settings as still fails.
[[nodiscard]] Trial shrink(Trial trial, const std::function<bool(const Trial&)>& fails);

}  // namespace itc::fuzz
