#include "export/c/targets/scalar/tiling.hpp"

#include <algorithm>
#include <numeric>

#include "export/c/targets/layer_facts.hpp"

namespace itc::c::scalar {
namespace {

/// A longer chunk costs RAM for its sums and saves calls.
constexpr int64_t kChunkSums = 160;

/// Sets the largest weights of each span to 0 until the span fits a lane, and reports each one.
void remove_outliers(std::span<int32_t> weights, int span, const std::function<void(int64_t, int32_t)>& removed) {
  const auto magnitude = [](int32_t weight) { return std::abs(weight); };
  for (size_t first = 0; first < weights.size(); first += span) {
    const std::span<int32_t> part = weights.subspan(first, std::min<size_t>(span, weights.size() - first));
    for (int total = std::transform_reduce(part.begin(), part.end(), 0, std::plus(), magnitude);
         total > kHalfWordCapacity;) {
      int32_t& largest = *std::ranges::max_element(part, {}, magnitude);
      total -= magnitude(largest);
      removed(&largest - weights.data(), std::exchange(largest, 0));
    }
  }
}

}  // namespace

int64_t Tile::turn() const {
  return round_up(unroll, std::lcm(span, fields_per_word() / std::gcd(fields_per_word(), channels)));
}

std::vector<int64_t> count_outliers(const std::vector<int>& spans, int64_t channels, int64_t depth,
                                    const WeightAt& weight) {
  std::vector<int64_t> counts(spans.size());
  std::vector<int32_t> row(depth);
  for (int64_t c = 0; c < channels; ++c) {
    for (int64_t k = 0; k < depth; ++k) row[k] = weight(c, k);
    for (size_t i = 0; i < spans.size(); ++i) {
      std::vector<int32_t> copy = row;
      remove_outliers(copy, spans[i], [&](int64_t, int32_t) { ++counts[i]; });
    }
  }
  return counts;
}

Tiling::Tiling(const Core& core, const Tile& tile, int64_t channels, const Scaler& scaler, int64_t outliers)
    : core_(&core),
      tile_(tile),
      channels_(channels),
      scaler_(scaler),
      outliers_(outliers),
      chunk_(round_up(divide_up(channels, divide_up(channels, kChunkSums / std::max(tile.pixels, 4))), tile.channels)) {
  const auto calls = static_cast<double>(chunks());
  if (const int64_t blocks = channels / tile.channels; blocks > 0) {
    const Listing dot = core.write_dot(tile, static_cast<double>(blocks) / calls);
    cycles_ += dot.cycles() * calls;
    assembly_bytes_ += dot.bytes();
  }
  if (tail().channels > 0) {
    const Listing dot = core.write_dot(tail(), 1);
    cycles_ += dot.cycles();
    assembly_bytes_ += dot.bytes();
  }
  const int64_t instructions =
      20 * chunks() + channels * (5 + 2 * tile.pixels) + outliers * (tile.nested ? 15 : 11 + 12 * tile.words());
  cycles_ +=
      core.cycles * static_cast<double>(instructions) + scaler.cycles() * static_cast<double>(channels * tile.pixels);
}

Tile Tiling::tail() const {
  Tile rest = tile_;
  rest.channels = static_cast<int>(channels_ % tile_.channels);
  rest.unroll = std::min<int64_t>(rest.unroll, 8);
  return rest;
}

int64_t Tiling::weight_bytes() const { return channels_ / tile_.channels * tile_.block_bytes() + tail().block_bytes(); }

int64_t Tiling::inlined_bytes() const {
  return 200 + tile_.pixels * (scaler_.bytes() + 12) + (outliers_ > 0 ? 80 + 48 * tile_.words() : 0);
}

void Tiling::pack(const WeightAt& weight, Constants& constants) const {
  const int bits = tile_.weight_bits;
  std::vector<int32_t> row(tile_.depth);
  for (int64_t first = 0; first < channels_; first += tile_.channels) {
    const Tile block = first + tile_.channels <= channels_ ? tile_ : tail();
    const size_t start = constants.weights.size();
    constants.weights.resize(start + block.block_bytes() / 4);
    for (int64_t c = 0; c < block.channels; ++c) {
      for (int64_t k = 0; k < tile_.depth; ++k) row[k] = weight(first + c, k);
      if (outliers_ > 0) {
        remove_outliers(row, tile_.span, [&](int64_t element, int32_t value) {
          const int64_t place = (element - element % tile_.weave) * tile_.words() + element % tile_.weave;
          constants.outliers.push_back(static_cast<int32_t>(place << 16 | (value & 255) << 8 | (first + c) % chunk_));
        });
      }
      for (int64_t k = 0; k < tile_.depth; ++k) {
        const int64_t field = k * block.channels + c;
        const uint32_t stored = static_cast<uint32_t>(row[k] + (tile_.nested ? 128 : 0)) & ((1U << bits) - 1);
        constants.weights[start + field / tile_.fields_per_word()] |=
            static_cast<int32_t>(stored << (field % tile_.fields_per_word() * bits));
      }
    }
    const int64_t end = first + block.channels;
    if (outliers_ > 0 && (end % chunk_ == 0 || end == channels_)) constants.outliers.push_back(0);
  }
}

void Tiling::describe(Specialization& call) const {
  call.set("tile.pixels", tile_.pixels)
      .set("tile.lanes", tile_.lanes)
      .set("tile.weave", tile_.weave)
      .set("tile.depth", tile_.depth)
      .set("tile.channels", channels_)
      .set("tile.block", tile_.channels)
      .set("tile.block_bytes", tile_.block_bytes())
      .set("tile.chunk", chunk_)
      .set("tile.has_outliers", outliers_ > 0 ? 1 : 0);
  scaler_.describe(call, "tile.scaler");
}

std::string Tiling::define(Unit& unit, const Tile& tile) const {
  unit.include("kernels/scalar/tile.h");
  return core_->write_dot(tile, 1).define(unit, "block_sums",
                                          {"const void *", "const void *", "itc_i32 *", "const itc_i32 *"});
}

std::string Tiling::define_dot(Unit& unit) const { return channels_ >= tile_.channels ? define(unit, tile_) : "NULL"; }

std::string Tiling::define_tail(Unit& unit) const { return tail().channels > 0 ? define(unit, tail()) : "NULL"; }

std::vector<int> storage_bits(const ConvLayer& layer) {
  if (layer.weight_bits <= 6) return {8, layer.weight_bits};
  return {layer.weight_bits <= 8 ? 8 : 16};
}

}  // namespace itc::c::scalar
