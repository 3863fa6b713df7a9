#pragma once

#include <span>
#include <vector>

#include "export/c/targets/conv_layer.hpp"
#include "export/c/targets/scalar/core.hpp"
#include "export/c/targets/specialization.hpp"

namespace itc::c::scalar {

/// The cheapest method of kernels/scalar/scale.h that is exact for sums of up to `bound`.
class Scaler {
 public:
  Scaler(const Core& core, std::span<const int32_t> multipliers, int shift, int64_t bound, const lir::Tensor& y);
  Scaler(const Core& core, const ConvLayer& layer);

  /// What the kernel takes in place of a multiplier.
  [[nodiscard]] int32_t encode(int32_t multiplier) const;
  /// An `itc_channel` for each of the layer's outputs.
  [[nodiscard]] std::vector<int32_t> channels(const ConvLayer& layer) const;
  /// Sets a member of type `itc_scaler`.
  void describe(Specialization& call, std::string_view member) const;

  /// For one output, with its store.
  [[nodiscard]] double cycles() const;
  [[nodiscard]] int64_t bytes() const;

 private:
  enum class Method : uint8_t { Wide, High, HighByHalves, Short };

  const lir::Tensor* y_;
  bool has_high_product_;
  Method method_ = Method::Wide;
  int shift_;
  int left_ = 0;
};

}  // namespace itc::c::scalar
