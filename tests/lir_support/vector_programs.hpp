#pragma once

// Seeded layers whose sizes lie below, at and above those of the vector kernels' tiles, blocks and bands.

#include "tests/lir_support/random_program.hpp"

namespace itc::lir::testing {

/// `count` unconnected convolutions: dense, pointwise, grouped and depthwise, of 8 and 16 bits, with weights of 4 too.
[[nodiscard]] Program tile_edge_convolutions(uint64_t seed, int count);

/// `count` unconnected matrix products, with the right operand stored by rows or by columns.
[[nodiscard]] Program tile_edge_products(uint64_t seed, int count);

/// The other operators that have vector kernels, `count` of each, on rows around the length of one and of four vectors.
[[nodiscard]] Program tile_edge_rows(uint64_t seed, int count);

/// A few of all these, for tests that compile each layer: `count` convolutions and about as many other nodes.
[[nodiscard]] Program tile_edge_layers(uint64_t seed, int count);

/// 3x3 layers with a stride of 1, of which most suit Winograd.
[[nodiscard]] Program patched_convolutions(uint64_t seed, int count);

}  // namespace itc::lir::testing
