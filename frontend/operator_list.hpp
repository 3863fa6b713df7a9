#pragma once

#include <string>
#include <vector>

namespace itc::frontend {

struct OperatorGroup {
  std::string title;
  std::vector<std::string> names;  ///< ATen's, sorted.
};

/// The operators that have a rule of their own.
[[nodiscard]] std::vector<OperatorGroup> supported_operators();

}  // namespace itc::frontend
