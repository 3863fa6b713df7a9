#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "export/c/targets/scalar/scaler.hpp"

namespace itc::c::scalar {

/// The weight of a channel for an element, in the order in which inputs are staged.
using WeightAt = std::function<int32_t(int64_t channel, int64_t element)>;

/// An outlier's entry has 15 bits for the place of its inputs.
constexpr int64_t kDeepestPaired = 1 << 13;

/// For each span: how many weights must be left out of it, so that its products fit a lane.
[[nodiscard]] std::vector<int64_t> count_outliers(const std::vector<int>& spans, int64_t channels, int64_t depth,
                                                  const WeightAt& weight);

/// All channels of a few pixels, as kernels/scalar/tile.h computes them.
class Tiling {
 public:
  /// `outliers` is how many weights of all channels overflow their spans.
  Tiling(const Core& core, const Tile& tile, int64_t channels, const Scaler& scaler, int64_t outliers = 0);

  struct Constants {
    std::vector<int32_t> weights;
    std::vector<int32_t> outliers;
  };
  void pack(const WeightAt& weight, Constants& constants) const;

  /// Sets the member `tile`.
  void describe(Specialization& call) const;
  /// Defines the function for whole blocks, or for the channels that fill none, and returns its name.
  [[nodiscard]] std::string define_dot(Unit& unit) const;
  [[nodiscard]] std::string define_tail(Unit& unit) const;

  [[nodiscard]] const Tile& tile() const { return tile_; }
  [[nodiscard]] double cycles() const { return cycles_; }
  [[nodiscard]] int64_t sums_bytes() const { return 4 * chunk_ * tile_.pixels; }
  [[nodiscard]] int64_t weight_bytes() const;
  [[nodiscard]] int64_t outlier_bytes() const { return outliers_ > 0 ? 4 * (outliers_ + chunks()) : 0; }
  [[nodiscard]] int64_t assembly_bytes() const { return assembly_bytes_; }
  /// Bounds the C that a kernel inlines for it.
  [[nodiscard]] int64_t inlined_bytes() const;

 private:
  [[nodiscard]] int64_t chunks() const { return divide_up(channels_, chunk_); }
  [[nodiscard]] Tile tail() const;
  [[nodiscard]] std::string define(Unit& unit, const Tile& tile) const;

  const Core* core_;
  Tile tile_;
  int64_t channels_;
  Scaler scaler_;
  int64_t outliers_;
  int64_t chunk_;
  double cycles_ = 0;
  int64_t assembly_bytes_ = 0;
};

/// The widths in which a layer's weights may be stored.
[[nodiscard]] std::vector<int> storage_bits(const ConvLayer& layer);

}  // namespace itc::c::scalar
