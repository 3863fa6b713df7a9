#pragma once

#include <vector>

#include "ir/hir/graph.hpp"
#include "quant/options.hpp"
#include "quant/widths.hpp"

namespace itc::quant {

/// The bits that a sum of products of such operands must fit, or 0 for any. Runtimes that read the QDQ file add
/// products of bytes in 32 bits.
[[nodiscard]] inline int accumulator_limit(int bits_a, int bits_b, const Options& options) {
  const int usual = bits_a <= 8 && bits_b <= 8 ? 32 : 0;
  return options.accumulator_bits != 0 ? options.accumulator_bits : usual;
}

/// A product of two activations has no weights to shrink, so this gives its operands coarser steps over the same reals
/// until its sum fits its limit for any input. Throws UserError if it cannot.
void fit_products_to_accumulator(hir::Graph& graph, const std::vector<Group>& groups, const Options& options);

}  // namespace itc::quant
