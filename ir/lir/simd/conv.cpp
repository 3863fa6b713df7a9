#include <bit>
#include <cmath>
#include <cstring>

#include "ir/lir/simd/conv_layout.hpp"
#include "ir/lir/simd/winograd.hpp"

namespace itc::lir::simd {
namespace {

/// A multiplier as `digits / 2^(17 + shift)`, for ITC_FINISH_SHORT. The shift is negative from a quarter up.
struct ShortMultiplier {
  ShortMultiplier(int32_t multiplier, int whole_shift) {
    if (multiplier == 0) return;
    const int excess = std::bit_width(static_cast<uint32_t>(multiplier)) - 15;
    digits = excess >= 0 ? multiplier >> excess : multiplier << -excess;
    shift = std::min(whole_shift - excess - 17, 31);
  }

  int32_t digits = 0;
  int32_t shift = 0;
};

/// The largest 16-bit weight that is `256 * high + low` with two signed bytes.
constexpr int32_t kLargestInTwoBytes = 256 * INT8_MAX + INT8_MAX;

/// Packs a layer's constants for a layout.
class Packer {
 public:
  Packer(const Conv& op, const Operands& t, const ConvLayout& layout) : op_(op), t_(t), l_(layout), v_(layout.v) {}

  /// [block][step][vector][lane][depth]
  [[nodiscard]] Bytes weights() const {
    const int64_t stored_size = l_.w_bits == 16 ? 2 : 1;
    const int64_t lane_bytes = v_.depth * stored_size;
    const int64_t step_bytes = l_.vectors * v_.lanes() * lane_bytes;
    const int64_t steps = l_.steps();
    Bytes packed(l_.blocks() * steps * step_bytes);
    for_each_output([&](int64_t block, int64_t position, int64_t output) {
      const Bytes row = l_.patch_group > 0 ? winograd_row(t_.x(1), l_, output) : row_of(output);
      const bool is_stored_so = l_.patch_group > 0 || (l_.w_planes == 1 && stored_size == 1);
      for (int64_t plane = 0; plane < l_.w_planes; ++plane) {
        const Bytes bytes = is_stored_so ? row : plane_of(row, plane, stored_size);
        const int64_t lane = (position / v_.lanes() * l_.w_planes + plane) * v_.lanes() + position % v_.lanes();
        std::byte* to = &packed[block * steps * step_bytes + lane * lane_bytes];
        for (int64_t step = 0; step < steps; ++step, to += step_bytes) {
          // Constant sizes make these single moves.
          std::memcpy(to, &bytes[lane_bytes * step], 2);
          if (lane_bytes == 4) std::memcpy(to + 2, &bytes[4 * step + 2], 2);
        }
      }
    });
    return packed;
  }

  [[nodiscard]] KernelCall::Array constants() const {
    const int64_t staged_zero = l_.x_planes == 1 ? -v_.activation_offset : 128 - 257 * v_.activation_offset;
    const std::vector<int64_t> bias = bias_for_zero_point(op_, t_.x(), t_.x(1), staged_zero);
    const int64_t count = l_.blocks() * l_.block_outputs();
    std::vector<int32_t> multipliers(count);
    std::vector<int64_t> addends(count);
    const bool is_wide = l_.finish == ITC_FINISH_WIDE;
    std::vector<int32_t> constants(is_wide ? 0 : 3 * count);
    for_each_output([&](int64_t block, int64_t position, int64_t output) {
      const int64_t at = block * l_.block_outputs() + position;
      const int64_t c = output % op_.out_channels;
      const auto wrapping_bias = static_cast<uint64_t>(bias[c]);
      multipliers[at] = op_.multiplier[c];
      addends[at] = static_cast<int64_t>(wrapping_bias * op_.multiplier[c] + (uint64_t{1} << op_.shift >> 1));
      if (is_wide) return;
      const ShortMultiplier multiplier(op_.multiplier[c], op_.shift);
      int32_t* lane = &constants[at + at / v_.lanes() * 2 * v_.lanes()];
      lane[0] = static_cast<int32_t>(wrapping_bias);
      lane[v_.lanes()] = l_.finish == ITC_FINISH_SHORT ? multiplier.digits : op_.multiplier[c];
      lane[2 * v_.lanes()] = multiplier.shift;
    });
    for (int64_t at = 0; is_wide && at < count; at += v_.lanes()) {
      v_.append_wide(constants, std::span(multipliers).subspan(at), std::span(addends).subspan(at));
    }
    return make_array("constants", constants, 4);
  }

  [[nodiscard]] KernelCall::Array padding() const {
    const Window& rows = l_.rows;
    const bool pads_rows =
        rows.pad_before > 0 || (rows.output - 1) * rows.stride + (rows.kernel - 1) * rows.dilation >= rows.input;
    const int64_t pixels = std::max({pads_rows ? l_.body() : 0, l_.columns.pad_before, l_.right()});
    std::vector<int64_t> values(pixels * op_.in_channels + v_.bytes);
    for (size_t i = 0; i < values.size(); ++i) values[i] = op_.pad_value[i % op_.in_channels];
    return make_array("pad", values, static_cast<int>(l_.x_size));
  }

 private:
  /// Calls `use(block, position in the block, output)`, where outputs count through all folded pixels.
  void for_each_output(const auto& use) const {
    const int64_t group_blocks = l_.blocks() / l_.groups;
    for (int64_t output = 0; output < l_.groups * l_.group_outputs; ++output) {
      const int64_t within = output % l_.group_outputs;
      use(output / l_.group_outputs * group_blocks + within / l_.block_outputs(), within % l_.block_outputs(), output);
    }
  }

  /// One output's weights in the order of its steps, with zeros wherever a lane reads something else.
  [[nodiscard]] Bytes row_of(int64_t output) const {
    const int64_t size = element_size(t_.x(1));
    const int64_t inputs = op_.in_channels / op_.groups;
    const int64_t skipped = output / op_.out_channels * op_.columns.stride;
    const std::byte* from = &t_.x(1).data[output % op_.out_channels * (t_.x(1).bytes() / op_.out_channels)];
    Bytes row(l_.steps() * v_.depth * size);
    for (int64_t i = 0; i < op_.rows.kernel; ++i) {
      for (int64_t j = 0; j < op_.columns.kernel; ++j, from += inputs * size) {
        const int64_t at = l_.depthwise          ? (i / v_.depth * l_.tap_columns + j) * v_.depth + i % v_.depth
                           : l_.tap_columns == 1 ? i * l_.run * v_.depth + (skipped + j) * inputs
                                                 : (i * l_.tap_columns + j) * l_.run * v_.depth;
        std::memcpy(&row[at * size], from, inputs * size);
      }
    }
    return row;
  }

  /// Splits 16-bit weights as `256 * (plane 1 + plane 2) + plane 0`. Only the very largest need plane 2, and
  /// 8-bit weights are all in plane 0.
  [[nodiscard]] Bytes plane_of(const Bytes& row, int64_t plane, int64_t stored_size) const {
    std::vector<int64_t> values = decode(row, element_size(t_.x(1)));
    for (int64_t& value : values) {
      const int64_t high = (value + 128) >> 8;
      const int64_t excess = l_.w_planes == 3 && value > kLargestInTwoBytes ? 1 : 0;
      value = plane == 0 ? value - 256 * high : plane == 1 ? high - excess : excess;
    }
    return encode(values, static_cast<int>(stored_size));
  }

  const Conv& op_;
  const Operands& t_;
  const ConvLayout& l_;
  const Vectors& v_;
};

/// Whether no lane would add two products of -128 and -128 in 16 bits: see itc_dot in neon.h.
bool pairs_fit(const Bytes& weights, int64_t bits) {
  const auto lowest = static_cast<std::byte>(bits == 4 ? -8 : INT8_MIN);
  for (size_t i = 0; i < weights.size(); i += i % 2 == 0 ? 1 : 3) {
    if (weights[i] == lowest && weights[i + 2] == lowest) return false;
  }
  return true;
}

Bytes to_nibbles(const Bytes& weights, int64_t per_vector) {
  Bytes nibbles(weights.size() / 2);
  const int64_t half = per_vector / 2;
  for (int64_t start = 0; start < std::ssize(nibbles); start += half) {
    for (int64_t i = 0; i < half; ++i) {
      nibbles[start + i] = (weights[2 * start + i] & std::byte{15}) | weights[2 * start + half + i] << 4;
    }
  }
  return nibbles;
}

/// Weights that outgrow the second cache are fetched a block ahead, a little with each step of each tile.
int64_t prefetch_step(const ConvLayout& l) {
  constexpr int64_t kCachedBytes = 64 << 10;
  if (l.depthwise || l.tiles() == 0 || l.blocks() * l.block_bytes() <= kCachedBytes) return 0;
  return std::min<int64_t>(divide_up(l.block_bytes(), l.tiles() * l.steps()), 64);
}

KernelCall bind(const Conv& op, const Operands& t, const ConvLayout& l, const Request& request) {
  const Packer packer(op, t, l);
  Bytes weights = packer.weights();
  const int64_t pixel_bytes = op.in_channels * l.element_bytes();
  CallBuilder<itc_simd_conv_params> call;
  ITC_SET(call, product.vectors, l.vectors);
  ITC_SET(call, product.depthwise, l.depthwise);
  ITC_SET(call, product.x_planes, l.x_planes);
  ITC_SET(call, product.w_planes, l.w_planes);
  ITC_SET(call, product.w_bits, l.w_bits);
  ITC_SET(call, product.pairs_fit, request.isa == Isa::Neon && pairs_fit(weights, l.w_bits));
  ITC_SET(call, product.tap_rows, l.tap_rows);
  ITC_SET(call, product.tap_row_step, l.tap_stride() / l.line_stride() * l.line_bytes());
  ITC_SET(call, product.tap_columns, l.tap_columns);
  ITC_SET(call, product.tap_column_step, (l.tap_columns == 1 ? 1 : l.columns.dilation) * pixel_bytes);
  ITC_SET(call, product.run, l.run);
  ITC_SET(call, product.pixels, l.band_pixels());
  ITC_SET(call, product.width, l.columns.output / l.fold);
  ITC_SET(call, product.pixel_step, l.columns.output == 1 ? pixel_bytes : l.fold * l.columns.stride * pixel_bytes);
  ITC_SET(call, product.row_step,
          l.band_rows == 1 ? call.params.product.width * call.params.product.pixel_step
                           : l.rows.stride / l.line_stride() * l.line_bytes());
  ITC_SET(call, product.plane_step, l.plane_bytes());
  ITC_SET(call, product.prefetch_step, prefetch_step(l));
  ITC_SET(call, product.finish, l.finish);
  ITC_SET(call, product.shift, l.finish == ITC_FINISH_SHORT ? 0 : op.shift);
  ITC_SET(call, product.channels, op.out_channels * l.fold);
  ITC_SET(call, product.y, t.y());
  ITC_SET(call, batch, l.batch);
  ITC_SET(call, x_size, l.x_size);
  ITC_SET(call, input_rows, l.rows.input);
  ITC_SET(call, input_row_elements, l.columns.input * op.in_channels);
  ITC_SET(call, output_rows, l.rows.output);
  ITC_SET(call, band_rows, l.band_rows);
  ITC_SET(call, row_stride, l.rows.stride);
  ITC_SET(call, row_dilation, l.rows.dilation);
  ITC_SET(call, row_kernel, l.rows.kernel);
  ITC_SET(call, pad_rows, l.rows.pad_before);
  ITC_SET(call, lines, l.lines());
  ITC_SET(call, line_step, l.line_bytes());
  ITC_SET(call, line_stride, l.line_stride());
  ITC_SET(call, left, l.columns.pad_before * op.in_channels);
  ITC_SET(call, body, l.body() * op.in_channels);
  ITC_SET(call, right, l.right() * op.in_channels);
  ITC_SET(call, groups, l.groups);
  ITC_SET(call, group_step, pixel_bytes / l.groups);
  ITC_SET(call, group_outputs, l.group_outputs);
  ITC_SET(call, block_bytes, l.block_bytes());
  ITC_SET(call, patch_group, l.patch_group);
  ITC_SET(call, point_step, l.patch_group > 0 ? l.point_bytes() : 0);
  if (l.w_bits == 4) weights = to_nibbles(weights, l.v.lanes() * l.v.depth);
  const auto finish = [&](const char* kernel, const char* header, auto function) {
    return call.finish(kernel, header, function, l.scratch_bytes(), t.in(),
                       KernelCall::Array{"weights", 1, std::move(weights)}, packer.constants(), packer.padding(),
                       t.out(), KernelCall::Scratch{});
  };
  KernelCall bound = l.patch_group > 0 ? finish(ITC_SIMD(l.v, winograd)) : finish(ITC_SIMD(l.v, conv));
  if (request.most_rows > 0) bound.kernel += "_row";
  return bound;
}

/// Chooses the number formats. Nothing if a sum or a result might leave its lane.
std::optional<ConvLayout> choose_formats(const Conv& op, const Operands& t, const Request& request) {
  const Tensor& w = t.x(1);
  ConvLayout layout{.v = Vectors::of(request.isa), .x_size = element_size(t.x())};
  if (w.type() == Type::Int16) {
    const bool has_wide_lanes = layout.v.staged_size() == 2;
    layout.w_planes = has_wide_lanes || w.quantizer.max <= kLargestInTwoBytes ? 2 : 3;
    layout.w_bits = has_wide_lanes ? 16 : 8;
  }
  const int raise = std::max(33 - op.shift, 0);
  const Interval addend =
      Interval::of(2 * int64_t{t.y().quantizer.zero_point} + 1) * (Int128{1} << (op.shift + raise - 33));
  bool is_short = !op.wide && layout.w_planes == 1 && t.y().type() == Type::Int8;
  bool is_high = !op.wide && layout.w_planes == 1 && t.y().type() != Type::Int32 && addend.fits(31) && raise < 32;
  bool nibbles_fit = request.nibbles && w.type() == Type::Int8 && w.quantizer.min >= -8 && w.quantizer.max <= 7;
  const int64_t depth = w.count() / op.out_channels;
  const std::vector<RowSum> rows = row_sums(w, op.out_channels);
  for (size_t c = 0; c < rows.size(); ++c) {
    const Interval sum = Interval::of(op.bias[c]) + Interval::centered(t.x()) * rows[c];
    const Interval plane = Interval::of_bits(9) * (layout.w_planes == 1 ? rows[c].magnitude() : 128 * depth);
    if (!plane.fits(32) || !fits_lane(sum * op.multiplier[c], op.shift, t.y().quantizer.zero_point))
      return std::nullopt;
    is_short = is_short && ShortMultiplier(op.multiplier[c], op.shift).shift >= 0;
    is_high = is_high && sum.fits(32 - raise);
    nibbles_fit = nibbles_fit && plane.fits(28);
  }
  layout.finish = is_short ? ITC_FINISH_SHORT : is_high ? ITC_FINISH_HIGH : ITC_FINISH_WIDE;
  // Whole elements take half the products of two planes. Nibbles, which come out times 16, would overflow on them.
  const bool goes_whole = layout.v.staged_size() == 2 && layout.finish != ITC_FINISH_WIDE && !nibbles_fit;
  layout.x_planes = goes_whole ? 1 : layout.x_size;
  if (nibbles_fit) layout.w_bits = 4;
  return layout;
}

}  // namespace

std::optional<Offer> offer_conv(const Conv& op, const Operands& t, const Request& request) {
  std::optional<ConvLayout> layout = choose_formats(op, t, request);
  if (layout) layout = lay_out(op, *layout, request.most_rows);
  if (!layout || layout->block_bytes() > INT32_MAX / 2) return std::nullopt;
  // Where lanes hold 16-bit weights, small ones that are used often are widened here and not at each use.
  constexpr int64_t kSmallBytes = 64 << 10;
  const bool is_reused = layout->band_pixels() >= 12 && layout->blocks() * layout->block_bytes() <= kSmallBytes;
  if (layout->v.staged_size() == 2 && layout->w_bits == 8 && is_reused) layout->w_bits = 16;
  double cycles = layout->cycles();
  if (request.winograd && request.most_rows == 0) {
    if (const std::optional<ConvLayout> faster = lay_out_winograd(op, t.x(1), *layout)) {
      cycles *= winograd_share(*faster);
      layout = faster;
    }
  }
  return Offer{.cycles = std::llround(cycles),
               .constant_bytes = layout->blocks() * (layout->block_bytes() + 12 * layout->block_outputs()),
               .scratch_bytes = layout->scratch_bytes(),
               .rows = request.most_rows > 0 ? layout->band_rows : 0,
               .transforms_weights = layout->patch_group > 0,
               .bind = [&op, t, l = *layout, request] { return bind(op, t, l, request); }};
}

}  // namespace itc::lir::simd
