#pragma once

#include <optional>
#include <span>

#include "export/c/targets/conv_layer.hpp"
#include "export/c/targets/cortex_m55/assembler.hpp"

namespace itc::c::m55 {

/// Turns vectors of 32-bit sums into outputs, with the bits of itc_requantize.
class Requantizer {
 public:
  /// Holds the zero point while sums are scaled.
  static constexpr Reg kOffset = Reg::R9;

  /// Nothing if there is no exact way for sums of up to `bound`.
  [[nodiscard]] static std::optional<Requantizer> make(std::span<const int32_t> multipliers, int shift, int64_t bound,
                                                       const lir::Tensor& y);
  [[nodiscard]] static std::optional<Requantizer> make(const ConvLayer& layer);

  void load_offset(Assembler& a) const;
  /// Whether `narrow` overwrites the offset.
  [[nodiscard]] bool spoils_offset() const { return size_ == 2 && (has_low_limit() || has_high_limit()); }

  void scale(Assembler& a, Vector sum, Vector multiplier) const;
  /// Leaves the outputs of one, two or four scaled vectors in the first: a lane of each in turn, in equal parts of a
  /// word.
  void narrow(Assembler& a, std::span<const Vector> sums, Vector spare) const;
  /// The instruction that stores what `narrow` made of so many vectors.
  [[nodiscard]] std::string store(size_t vectors, bool is_predicated = false) const;

  [[nodiscard]] int size() const { return size_; }

 private:
  Requantizer(int shift, const lir::Tensor& y);

  /// Then narrowing does the last shift.
  [[nodiscard]] bool is_short() const { return right_ <= 16; }
  [[nodiscard]] bool has_low_limit() const { return y_.min > -(1 << (8 * size_ - 1)); }
  [[nodiscard]] bool has_high_limit() const { return y_.max < (1 << (8 * size_ - 1)) - 1; }
  void limit(Assembler& a, std::string_view instruction, Vector values, int32_t bound, Vector spare) const;

  Quantizer y_;
  int size_;
  /// Around a product that is shifted right by 31.
  int left_;
  int right_;
};

}  // namespace itc::c::m55
