#include "ir/lir/simd/conv_layout.hpp"

namespace itc::lir::simd {
namespace {

/// What the staged band and the weights may take of the first two caches of a typical core.
constexpr int64_t kFirstCacheBytes = 24 << 10;
constexpr int64_t kSecondCacheBytes = 256 << 10;

bool is_pointwise(const Window& window) {
  return window.kernel == 1 && window.pad_before == 0 && window.input == window.output &&
         (window.stride == 1 || window.input == 1);
}

void set_taps(const Conv& op, int64_t fold, ConvLayout& layout) {
  const Vectors& v = layout.v;
  layout.fold = fold;
  layout.groups = layout.depthwise ? 1 : op.groups;
  layout.group_outputs = op.out_channels / layout.groups * fold;
  layout.tap_rows = layout.depthwise ? divide_up(op.rows.kernel, v.depth) : op.rows.kernel;
  const bool columns_join = op.groups == 1 && op.columns.dilation == 1;
  const int64_t joined = columns_join ? op.columns.kernel + (fold - 1) * op.columns.stride : 1;
  layout.tap_columns = columns_join ? 1 : op.columns.kernel;
  layout.run = divide_up(joined * op.in_channels / op.groups, v.depth);
  layout.vectors = v.block_vectors(layout.group_outputs, layout.w_planes);
  // A block that nearly fills the first cache runs slower than one that fits, and than one that streams through.
  const int64_t bytes = layout.block_bytes();
  if (layout.vectors == 4 && bytes > kFirstCacheBytes && bytes <= 2 * kFirstCacheBytes) layout.vectors = 2;
}

bool may_fold(const Conv& op, const ConvLayout& layout, int64_t fold) {
  if (fold == 1) return true;
  if (op.columns.output % fold != 0 || op.out_channels * fold > layout.v.bytes) return false;
  return layout.depthwise ? op.columns.stride == 1 : op.groups == 1 && op.columns.dilation == 1;
}

}  // namespace

int64_t ConvLayout::line_bytes() const {
  const int64_t bytes = (columns.pad_before + body() + right()) * channels * element_bytes();
  // Without a gap between lines, tiles run on from one row to the next.
  return columns.kernel == 1 && columns.stride == 1 ? bytes : round_up(bytes, v.bytes);
}

int64_t ConvLayout::lines() const {
  return ((band_rows - 1) * rows.stride + (tap_rows - 1) * tap_stride()) / line_stride() + 1;
}

int64_t ConvLayout::scratch_bytes() const {
  if (patch_group == 0) return x_planes * plane_bytes();
  return plane_bytes() + kWinogradPoints * patch_group * (vectors * v.bytes + tiles() * point_bytes());
}

double ConvLayout::cycles() const {
  const int64_t staged = x_planes * lines() * line_bytes();
  const int64_t weights = blocks() * block_bytes();
  const int64_t staging = x_planes * lines() * (6 + divide_up(line_bytes(), v.bytes));
  const int64_t rereading = depthwise ? 1 : blocks();
  const int64_t band_misses = staged > kSecondCacheBytes  ? staged * rereading / 16
                              : staged > kFirstCacheBytes ? staged / 32
                                                          : 0;
  const int64_t weight_misses = weights > kSecondCacheBytes  ? weights / 16
                                : weights > kFirstCacheBytes ? weights / 128
                                                             : 0;
  const double products =
      static_cast<double>(blocks()) * v.block_cycles(band_pixels() * x_planes, vectors, steps(), finish);
  const double band = products + static_cast<double>(20 + staging + band_misses + weight_misses);
  return static_cast<double>(batch * divide_up(rows.output, band_rows)) * band;
}

std::optional<ConvLayout> lay_out(const Conv& op, ConvLayout layout, int64_t most_rows) {
  const bool by_rows = most_rows > 0;
  layout.depthwise =
      op.groups > 1 && op.groups == op.in_channels && op.groups == op.out_channels && layout.w_planes == 1;
  layout.channels = op.in_channels;
  // In a chain, only the rows under a window are at hand.
  const bool skips_rows = op.rows.kernel > 1 && (op.rows.dilation > 1 || op.rows.stride > op.rows.kernel);
  if (by_rows && skips_rows) return std::nullopt;

  std::optional<ConvLayout> best;
  double least = 0;
  const auto try_bands = [&](int64_t batch, const Window& rows, const Window& columns) {
    layout.batch = batch;
    layout.rows = rows;
    layout.columns = columns;
    if (columns.output % layout.fold != 0) return;
    const int64_t tallest = by_rows ? std::min(rows.output / 2, most_rows) : rows.output;
    for (layout.band_rows = 1; layout.band_rows <= tallest; ++layout.band_rows) {
      const Int128 staged = Int128{layout.lines()} * (layout.reach() + columns.pad_before) * op.in_channels;
      if (staged > (layout.band_rows == 1 ? INT32_MAX / 16 : 2 * kSecondCacheBytes)) break;
      if (by_rows && rows.output % layout.band_rows != 0) continue;
      if (const double cycles = layout.cycles(); !best || cycles < least) {
        best = layout;
        least = cycles;
      }
    }
  };
  for (const int64_t fold : {1, 2, 4, 8, 16}) {
    if (!may_fold(op, layout, fold)) continue;
    set_taps(op, fold, layout);
    if (by_rows || !is_pointwise(op.rows) || !is_pointwise(op.columns)) {
      try_bands(op.batch, op.rows, op.columns);
      continue;
    }
    const int64_t pixels = op.batch * op.rows.output * op.columns.output;
    for (int64_t width = 1; width <= std::min<int64_t>(pixels, 1024); ++width) {
      if (pixels % width == 0) try_bands(1, {pixels / width, pixels / width}, {width, width});
    }
  }
  return best;
}

}  // namespace itc::lir::simd
