#pragma once

#include <optional>
#include <vector>

#include "ir/lir/program.hpp"

namespace itc::c {

/// One row of a node that has no sliding window.
struct Cut {
  struct Input {
    bool by_row = false;  ///< Row i of the output reads just row i of this input.
    int64_t advance = 0;  ///< Bytes from one row's pointer to the next.
  };

  lir::Program program;  ///< Of one node.
  std::vector<Input> inputs;
};

/// Cuts the node's output into equal rows, if they can be computed one at a time by one smaller node.
[[nodiscard]] std::optional<Cut> cut_into_rows(const lir::Program& program, const lir::Node& node, int64_t rows);

/// The window that slides over the rows of a Conv or Pool; null for other operators.
[[nodiscard]] const lir::Window* row_window(const lir::Op& op);

/// The images in the batch of a Conv or Pool; 1 for other operators.
[[nodiscard]] int64_t image_count(const lir::Op& op);

/// Whether element i of the output takes the place of element i of this input, which is dense and as long.
[[nodiscard]] bool reads_in_order(const lir::Program& program, const lir::Node& node, size_t input);

}  // namespace itc::c
