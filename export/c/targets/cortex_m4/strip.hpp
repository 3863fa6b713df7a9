#pragma once

#include <optional>

#include "export/c/targets/cortex_m4/assembler.hpp"
#include "export/c/targets/strip.hpp"

namespace itc::c::m4 {

/// A strip whose inputs are widened to 16 bits, as [column][kernel row][channel].
struct WideStrip : Strip {
  WideStrip(const ConvLayer& layer, const lir::Window& columns, int64_t extra_rows = 0);

  /// Where in a channel's weights the one for an element of the window is; nothing for a gap.
  [[nodiscard]] std::optional<int64_t> weight_index(int64_t element) const;
  [[nodiscard]] int64_t window_pairs() const { return (columns.kernel * column_elements + 1) / 2; }

  [[nodiscard]] Routine gather() const { return {write_gather(1), write_gather(0).cycles()}; }
  /// The estimate is for `count` columns.
  [[nodiscard]] Assembler write_gather(double count) const;

  int64_t row_elements;
  int64_t column_elements;
};

}  // namespace itc::c::m4
