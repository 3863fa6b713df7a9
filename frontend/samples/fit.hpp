#pragma once

// From the arrays of a file to the samples of a model. Both functions throw UserError if they do not suit it.

#include "frontend/samples/column.hpp"

namespace itc::frontend {

/// The array for each input, and then the labels if there are any.
[[nodiscard]] Columns match(Columns columns, const std::vector<InputSpec>& inputs);

/// `source` is named in the errors of later reads.
[[nodiscard]] hir::Samples fit(Columns columns, const std::vector<InputSpec>& inputs,
                               const std::filesystem::path& source);

}  // namespace itc::frontend
