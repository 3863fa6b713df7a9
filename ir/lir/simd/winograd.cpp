#include "ir/lir/simd/winograd.hpp"

#include <algorithm>
#include <array>

namespace itc::lir::simd {
namespace {

constexpr int64_t kFirstCacheBytes = 32 << 10;
constexpr int64_t kSecondCacheBytes = 512 << 10;
constexpr int64_t kMostWeightBytes = 8 << 20;

/// Winograd's G times 24, but for the last row, which is a quarter of that so that the weights fit 16 bits.
constexpr std::array<std::array<int, 3>, 6> kPoints{
    {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}}};

bool suits(const Window& window) {
  return window.kernel == 3 && window.stride == 1 && window.dilation == 1 && window.output >= 4;
}

bool sums_fit_26_bits(const Tensor& w, int64_t outputs) {
  return std::ranges::all_of(row_sums(w, outputs), [](const RowSum& row) { return 128 * row.magnitude() < 1 << 25; });
}

}  // namespace

// The unit is the time of one product of vectors. The constants are fitted to Zen 3.
double winograd_share(const ConvLayout& l) {
  const int64_t bands = divide_up(l.rows.output, l.band_rows);
  const int64_t products = l.tiles() * l.steps() * (l.patch_group == 6 ? 12 : 9);
  const int64_t points = kWinogradPoints * l.patches() * l.point_bytes();
  const int64_t weights = l.blocks() * l.block_bytes();
  const int64_t transforms = l.patches() * (140 * l.point_bytes() / l.v.bytes + 260 * l.blocks());
  const int64_t point_misses = points > kSecondCacheBytes      ? points * l.blocks() / 16
                               : points > kFirstCacheBytes / 2 ? points / 32
                                                               : 0;
  const int64_t weight_misses = weights > kSecondCacheBytes / 2 ? weights / 16 : 0;
  const int64_t staging = l.lines() * l.line_bytes() / l.v.bytes;
  const int64_t band = l.blocks() * products + transforms + point_misses + weight_misses + staging;
  const int64_t direct = l.rows.output * l.columns.output * 9 * l.run * l.v.count(l.group_outputs);
  return static_cast<double>(bands * band) / static_cast<double>(direct);
}

std::optional<ConvLayout> lay_out_winograd(const Conv& op, const Tensor& w, ConvLayout direct) {
  if (direct.v.staged_size() != 2 || direct.x_size != 1 || direct.finish == ITC_FINISH_WIDE || op.groups != 1 ||
      !suits(op.rows) || !suits(op.columns)) {
    return std::nullopt;
  }
  ConvLayout layout = direct;
  layout.w_bits = 16;
  layout.fold = 1;
  layout.group_outputs = op.out_channels;
  layout.vectors = 2;
  layout.run = divide_up(op.in_channels, 2);
  std::optional<ConvLayout> best;
  double least = 0.8;
  for (layout.band_rows = 4; layout.band_rows <= op.rows.output; ++layout.band_rows) {
    for (const int64_t group : {6, 4}) {
      layout.patch_group = group;
      const bool fits =
          layout.blocks() * layout.block_bytes() <= kMostWeightBytes && layout.scratch_bytes() <= 4 * kSecondCacheBytes;
      if (const double share = winograd_share(layout); fits && share < least) {
        best = layout;
        least = share;
      }
    }
  }
  return best && sums_fit_26_bits(w, op.out_channels) ? best : std::nullopt;
}

Bytes winograd_row(const Tensor& w, const ConvLayout& layout, int64_t output) {
  const int64_t inputs = layout.channels;
  const auto* taps = reinterpret_cast<const int8_t*>(w.data.data()) + output * 9 * inputs;
  std::vector<int16_t> row(2 * layout.steps());
  for (int64_t point = 0; point < kWinogradPoints; ++point) {
    int16_t* to = &row[2 * point * layout.run];
    for (int64_t tap = 0; tap < 9; ++tap) {
      const int factor = kPoints[point / 6][tap / 3] * kPoints[point % 6][tap % 3];
      for (int64_t c = 0; factor != 0 && c < inputs; ++c) to[c] += factor * taps[tap * inputs + c];
    }
  }
  const auto bytes = std::as_bytes(std::span(row));
  return {bytes.begin(), bytes.end()};
}

}  // namespace itc::lir::simd
