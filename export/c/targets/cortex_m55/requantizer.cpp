#include "export/c/targets/cortex_m55/requantizer.hpp"

#include <algorithm>

#include "export/c/targets/layer_facts.hpp"
#include "ir/lir/elements.hpp"

namespace itc::c::m55 {

Requantizer::Requantizer(int shift, const lir::Tensor& y)
    : y_(y.quantizer), size_(lir::element_size(y)), left_(std::max(32 - shift, 0)), right_(shift + left_ - 31) {}

std::optional<Requantizer> Requantizer::make(std::span<const int32_t> multipliers, int shift, int64_t bound,
                                             const lir::Tensor& y) {
  const Requantizer result(shift, y);
  // A sum that saturates on its way left must saturate the output too.
  const auto saturates = [](int32_t multiplier) { return multiplier == 0 || multiplier >= 1 << 18; };
  const bool is_exact =
      result.left_ == 0 || lift_for_high_product(shift + 1, bound) || std::ranges::all_of(multipliers, saturates);
  if (!is_exact || result.size_ > 2 || result.left_ > 31 || !std::in_range<int16_t>(y.quantizer.zero_point)) return {};
  return result;
}

std::optional<Requantizer> Requantizer::make(const ConvLayer& layer) {
  if (layer.op.wide) return {};
  return make(layer.op.multiplier, layer.op.shift, std::ranges::max(layer.bound), layer.y);
}

void Requantizer::load_offset(Assembler& a) const {
  a.set(kOffset, y_.zero_point * (int64_t{1} << (is_short() ? right_ : 0)));
}

void Requantizer::scale(Assembler& a, Vector sum, Vector multiplier) const {
  if (left_ > 0) a.op("vqshl.s32 {0}, {0}, #{1}", sum, left_);
  if (is_short()) return a.op("vqdmlash.s32 {}, {}, {}", sum, multiplier, kOffset);
  a.op("vqdmulh.s32 {0}, {0}, {1}", sum, multiplier);
  a.op("vrshr.s32 {0}, {0}, #{1}", sum, right_);
  a.op("vadd.i32 {0}, {0}, {1}", sum, kOffset);
}

void Requantizer::narrow(Assembler& a, std::span<const Vector> sums, Vector spare) const {
  const size_t halves = sums.size() == 4 ? 2 : 1;
  for (size_t i = 0; i < sums.size(); ++i) {
    const char side = i < halves ? 'b' : 't';
    if (is_short()) {
      a.op("vqrshrn{}.s32 {}, {}, #{}", side, sums[i % halves], sums[i], right_);
    } else {
      a.op("vqmovn{}.s32 {}, {}", side, sums[i % halves], sums[i]);
    }
  }
  for (size_t i = 0; size_ == 1 && i < halves; ++i) a.op("vqmovn{}.s16 {}, {}", i == 0 ? 'b' : 't', sums[0], sums[i]);
  if (has_low_limit()) limit(a, "vmax", sums[0], y_.min, spare);
  if (has_high_limit()) limit(a, "vmin", sums[0], y_.max, spare);
}

void Requantizer::limit(Assembler& a, std::string_view instruction, Vector values, int32_t bound, Vector spare) const {
  if (size_ == 1) {
    a.op("vmov.i8 {}, #{}", spare, bound & 255);
  } else {
    a.set(kOffset, bound & 0xFFFF);
    a.op("vdup.16 {}, {}", spare, kOffset);
  }
  a.op("{0}.s{1} {2}, {2}, {3}", instruction, 8 * size_, values, spare);
}

std::string Requantizer::store(size_t vectors, bool is_predicated) const {
  return fmt::format("vstr{}{}.{}", size_ == 1 ? 'b' : 'h', is_predicated ? "t" : "", 32 / vectors);
}

}  // namespace itc::c::m55
