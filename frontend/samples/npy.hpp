#pragma once

#include <c10/core/ScalarType.h>

#include <string>

#include "ir/shape.hpp"

namespace itc::frontend {

/// What precedes the elements in an .npy file. Its length depends only on the number of axes.
[[nodiscard]] std::string npy_header(at::ScalarType type, const Shape& shape);

}  // namespace itc::frontend
