#include "export/c/targets/scalar/scaler.hpp"

#include <algorithm>
#include <bit>

#include "export/c/targets/layer_facts.hpp"

namespace itc::c::scalar {
namespace {

constexpr int kShortBits = 15;
constexpr int kLeastShortShift = 17;

int bits_beyond_short(int32_t multiplier) {
  return std::max<int>(std::bit_width(static_cast<uint32_t>(multiplier)) - kShortBits, 0);
}

}  // namespace

Scaler::Scaler(const Core& core, std::span<const int32_t> multipliers, int shift, int64_t bound, const lir::Tensor& y)
    : y_(&y), has_high_product_(core.has_high_product), shift_(shift) {
  const auto is_short = [&](int32_t multiplier) {
    const int dropped = bits_beyond_short(multiplier);
    return multiplier % (1 << dropped) == 0 && shift - dropped >= kLeastShortShift;
  };
  if (std::ranges::min(multipliers) < 0) return;
  if (!has_high_product_ && std::ranges::all_of(multipliers, is_short)) {
    method_ = Method::Short;
  } else if (const std::optional<int> left = lift_for_high_product(shift, bound)) {
    method_ = has_high_product_ ? Method::High : Method::HighByHalves;
    left_ = *left;
  }
}

Scaler::Scaler(const Core& core, const ConvLayer& layer)
    : Scaler(core, layer.op.multiplier, layer.op.shift, std::ranges::max(layer.bound), layer.y) {}

int32_t Scaler::encode(int32_t multiplier) const {
  if (method_ != Method::Short) return multiplier;
  const int dropped = bits_beyond_short(multiplier);
  return multiplier >> dropped << 16 | std::min(shift_ - dropped - kLeastShortShift, 31);
}

std::vector<int32_t> Scaler::channels(const ConvLayer& layer) const {
  std::vector<int32_t> words;
  for (int64_t c = 0; c < layer.op.out_channels; ++c) {
    words.insert(words.end(), {static_cast<int32_t>(layer.bias[c]), encode(layer.op.multiplier[c])});
  }
  return words;
}

void Scaler::describe(Specialization& call, std::string_view member) const {
  call.set(fmt::format("{}.method", member), static_cast<int>(method_))
      .set(fmt::format("{}.left", member), left_)
      .set(fmt::format("{}.shift", member), method_ == Method::Short ? 0 : shift_ + left_)
      .set_output(fmt::format("{}.y", member), *y_);
}

double Scaler::cycles() const {
  if (has_high_product_) return method_ == Method::High ? 8 : 20;
  return method_ == Method::Short ? 24 : method_ == Method::HighByHalves ? 44 : 90;
}

int64_t Scaler::bytes() const { return method_ == Method::High ? 56 : method_ == Method::Short ? 76 : 130; }

}  // namespace itc::c::scalar
