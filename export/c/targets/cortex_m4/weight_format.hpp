#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "export/c/targets/conv_layer.hpp"

namespace itc::c::m4 {

/// How the weights of a block of channels are stored. SMLAD takes a step of two inputs and two weights at a time, so
/// the two halves of a word always belong to the two inputs of a step.
struct WeightFormat {
  enum class Kind : uint8_t {
    /// A half is 256 * b + a for two channels. It is used as it is and through SXTB16, which gives a; the difference
    /// of the two sums is 256 times that of b. Where that leaves 16 bits, b is stored nearer to 0 and an extra step
    /// makes up for it.
    Shared,
    Bytes,   ///< A half holds the bytes of two channels, which are both extended.
    Halves,  ///< A half is one weight.
    Packed,  ///< A half holds as many fields of `bits` as fit. Each is used at the top of its half.
  };

  Kind kind = Kind::Halves;
  int bits = 16;
  bool lowered = false;  ///< Packed fields are moved down by 8 bits, which leaves more room for the sum.
  bool wide = false;     ///< Sums and biases have 64 bits. Only for Bytes and Halves.

  [[nodiscard]] int sum_words() const { return wide ? 2 : 1; }
  [[nodiscard]] int64_t fields_per_word() const { return kind == Kind::Halves ? 1 : 16 / bits; }

  /// Keeps a packed field at the top of each half.
  [[nodiscard]] uint32_t field_mask() const { return (0xFF00U << (8 - bits) & 0xFF00) * 0x10001; }

  /// The fields of one step of a block.
  [[nodiscard]] int64_t step_fields(int64_t channels) const {
    return channels + (kind == Kind::Shared || kind == Kind::Bytes ? channels % 2 : 0);
  }

  /// Unused fields before the first step, so that the last one ends a word.
  [[nodiscard]] int64_t leading_fields(int64_t channels, int64_t steps) const {
    return (fields_per_word() - step_fields(channels) * steps % fields_per_word()) % fields_per_word();
  }

  [[nodiscard]] int64_t words(int64_t channels, int64_t steps) const {
    return (leading_fields(channels, steps) + step_fields(channels) * steps) / fields_per_word();
  }

  /// The sum for a channel of a block comes out multiplied by 2 to this power.
  [[nodiscard]] int scale_bits(int64_t channel) const {
    if (kind == Kind::Packed) return (lowered ? 8 : 16) - bits;
    return kind == Kind::Shared && channel % 2 == 1 ? 8 : 0;
  }
};

/// The formats that are exact for the layer, for blocks of an even number of channels unless they are packed.
[[nodiscard]] std::vector<WeightFormat> usable_formats(const ConvLayer& layer);

/// The weight for a channel of a block and an element of the window.
using WeightAt = std::function<int32_t(int64_t channel, int64_t element)>;

/// Appends the words of a block's steps. No shared half may leave 16 bits.
void pack_steps(std::vector<int32_t>& words, const WeightFormat& format, int64_t channels, int64_t steps,
                const WeightAt& weight);

/// A layer's constants in the order in which tiles read them: the requantizer's offset, and then for each block of
/// channels the biases, the steps, any extra steps, and the multipliers.
class LayerWeights {
 public:
  LayerWeights(const ConvLayer& layer, WeightFormat format);

  [[nodiscard]] const WeightFormat& format() const { return format_; }
  [[nodiscard]] int64_t extra_steps() const { return extra_steps_; }
  /// The multipliers have enough low zeros to undo the scale of the sums.
  [[nodiscard]] bool multipliers_unscale() const { return multipliers_unscale_; }

  /// Groups take equal parts. `order` gives the index among a channel's weights for each element of the window.
  [[nodiscard]] std::vector<int32_t> pack(int64_t block, const std::vector<std::optional<int64_t>>& order) const;

 private:
  /// By how much the stored weight falls short: -1, 0 or 1.
  [[nodiscard]] int32_t shortfall(int64_t channel, int64_t index, int sign) const;
  [[nodiscard]] bool is_upper(int64_t channel) const;
  void pack_block(std::vector<int32_t>& words, int64_t first, int64_t channels,
                  const std::vector<std::optional<int64_t>>& order) const;

  const ConvLayer& layer_;
  WeightFormat format_;
  std::vector<int> signs_;  ///< A channel is negated, multiplier and all, where that spares extra steps.
  int64_t extra_steps_ = 0;
  bool multipliers_unscale_ = true;
};

}  // namespace itc::c::m4
