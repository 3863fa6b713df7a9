#pragma once

#include <optional>
#include <vector>

#include "frontend/samples/column.hpp"
#include "frontend/samples/csv_rows.hpp"

namespace itc::frontend::csv {

/// Where a table holds its samples.
struct Layout {
  int64_t first_line = 0;
  std::vector<std::string> header;          ///< Empty if there is none.
  size_t width = 0;                         ///< No row has more cells.
  std::vector<std::vector<size_t>> inputs;  ///< The columns of each input.
  std::optional<size_t> label;
  std::vector<size_t> text;  ///< The columns that hold no numbers.
};

/// Takes the table's first rows. Throws UserError if they leave a doubt.
[[nodiscard]] Layout find_layout(const std::vector<Row>& rows, Request& request);

}  // namespace itc::frontend::csv
