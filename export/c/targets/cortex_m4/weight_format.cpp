#include "export/c/targets/cortex_m4/weight_format.hpp"

#include <algorithm>

#include "export/c/targets/cortex_m4/requantizer.hpp"

namespace itc::c::m4 {
namespace {

using Kind = WeightFormat::Kind;

bool sums_fit(const ConvLayer& layer, const WeightFormat& format) {
  for (int64_t c = 0; c < layer.op.out_channels; ++c) {
    if (layer.bound[c] >= int64_t{1} << (31 - format.scale_bits(c % layer.group_outputs))) return false;
  }
  return true;
}

/// What a weight adds to its half, as the field with this position in it.
uint32_t field_value(const WeightFormat& format, int32_t weight, int64_t position) {
  const auto bits = static_cast<uint32_t>(weight);
  if (format.kind == Kind::Halves) return bits;
  if (format.kind == Kind::Packed) return (bits & ((1U << format.bits) - 1)) << (16 - (position + 1) * format.bits);
  return (format.kind == Kind::Bytes ? bits & 0xFF : bits) << (8 * position);
}

}  // namespace

std::vector<WeightFormat> usable_formats(const ConvLayer& layer) {
  if (layer.w_size > 2 || layer.x_size > 2) return {};
  const bool wide = !layer.sums_fit(32);
  if (layer.weight_bits > 8) return {{.wide = wide}};
  std::vector<WeightFormat> formats;
  const WeightFormat shared{Kind::Shared, 8};
  if (sums_fit(layer, shared)) formats.push_back(shared);
  if (formats.empty() || LayerWeights(layer, shared).extra_steps() > layer.op.out_channels / 8)
    formats.push_back({.kind = Kind::Bytes, .bits = 8, .wide = wide});
  for (const bool lowered : {false, true}) {
    const WeightFormat packed{Kind::Packed, layer.weight_bits, lowered};
    if (packed.fields_per_word() <= 2 || !sums_fit(layer, packed)) continue;
    formats.push_back(packed);
    break;
  }
  return formats;
}

void pack_steps(std::vector<int32_t>& words, const WeightFormat& format, int64_t channels, int64_t steps,
                const WeightAt& weight) {
  const size_t start = words.size();
  words.resize(start + format.words(channels, steps));
  for (int64_t step = 0; step < steps; ++step) {
    for (int64_t c = 0; c < channels; ++c) {
      const int64_t field = format.leading_fields(channels, steps) + step * format.step_fields(channels) + c;
      const int64_t position = field % format.fields_per_word();
      int32_t& word = words[start + field / format.fields_per_word()];
      const uint32_t low = static_cast<uint32_t>(word) + field_value(format, weight(c, 2 * step), position);
      const uint32_t high =
          (static_cast<uint32_t>(word) >> 16) + field_value(format, weight(c, 2 * step + 1), position);
      word = static_cast<int32_t>((low & 0xFFFF) | high << 16);
    }
  }
}

LayerWeights::LayerWeights(const ConvLayer& layer, WeightFormat format)
    : layer_(layer), format_(format), signs_(layer.op.out_channels, 1) {
  for (int64_t c = 0; c < layer.op.out_channels; ++c) {
    if (layer.op.multiplier[c] % (1 << format.scale_bits(c % layer.group_outputs)) != 0) multipliers_unscale_ = false;
    if (!is_upper(c)) continue;
    int64_t as_is = 0;
    int64_t negated = 0;
    for (int64_t i = 0; i < layer.depth; ++i) {
      if (layer.weight(c, i) != -128) continue;
      as_is += std::abs(shortfall(c, i, 1));
      negated += std::abs(shortfall(c, i, -1));
    }
    if (negated < as_is) signs_[c] = -1;
    extra_steps_ += std::min(as_is, negated);
  }
}

bool LayerWeights::is_upper(int64_t channel) const {
  return format_.kind == Kind::Shared && channel % layer_.group_outputs % 2 == 1;
}

int32_t LayerWeights::shortfall(int64_t channel, int64_t index, int sign) const {
  if (!is_upper(channel)) return 0;
  const int32_t half = 256 * sign * layer_.weight(channel, index) + layer_.weight(channel - 1, index);
  return half < -32768 ? -1 : half > 32767 ? 1 : 0;
}

void LayerWeights::pack_block(std::vector<int32_t>& words, int64_t first, int64_t channels,
                              const std::vector<std::optional<int64_t>>& order) const {
  for (int64_t c = first; c < first + channels; ++c) {
    const int64_t bias = signs_[c] * layer_.bias[c] * (int64_t{1} << format_.scale_bits(c - first));
    words.push_back(static_cast<int32_t>(bias + (is_upper(c) ? layer_.bias[c - 1] : 0)));
    if (format_.wide) words.push_back(static_cast<int32_t>(bias >> 32));
  }
  const auto missing = [&](int64_t c, int64_t element) {
    return order[element] ? shortfall(first + c, *order[element], signs_[first + c]) : 0;
  };
  const int64_t steps = std::ssize(order) / 2;
  pack_steps(words, format_, channels, steps, [&](int64_t c, int64_t element) {
    return order[element] ? signs_[first + c] * layer_.weight(first + c, *order[element]) - missing(c, element) : 0;
  });
  for (int64_t step = 0; extra_steps_ > 0 && step < steps; ++step) {
    std::vector<int32_t> extra;
    pack_steps(extra, format_, channels, 1, [&](int64_t c, int64_t element) { return missing(c, 2 * step + element); });
    if (std::ranges::count(extra, 0) == std::ssize(extra)) continue;
    // One less than the step's offset, so that 0 can end the list.
    words.push_back(static_cast<int32_t>(4 * step - 1));
    words.insert(words.end(), extra.begin(), extra.end());
  }
  if (extra_steps_ > 0) words.push_back(0);
  for (int64_t c = first; c < first + channels; ++c) {
    words.push_back(signs_[c] *
                    (layer_.op.multiplier[c] >> (multipliers_unscale_ ? format_.scale_bits(c - first) : 0)));
  }
}

std::vector<int32_t> LayerWeights::pack(int64_t block, const std::vector<std::optional<int64_t>>& order) const {
  std::vector<std::vector<int32_t>> groups(layer_.op.groups, {Requantizer(layer_.op.shift, layer_.y).offset()});
  size_t longest = 0;
  for (int64_t g = 0; g < layer_.op.groups; ++g) {
    for (int64_t c = 0; c < layer_.group_outputs; c += block) {
      pack_block(groups[g], g * layer_.group_outputs + c, std::min(block, layer_.group_outputs - c), order);
    }
    longest = std::max(longest, groups[g].size());
  }
  std::vector<int32_t> words;
  for (std::vector<int32_t>& group : groups) {
    group.resize(longest);
    words.insert(words.end(), group.begin(), group.end());
  }
  return words;
}

}  // namespace itc::c::m4
