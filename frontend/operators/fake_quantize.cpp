#include <ATen/ATen.h>

#include "frontend/operators/table.hpp"

namespace itc::frontend {
namespace {

constexpr int kMaxBits = 16;

struct FakeQuantize {
  at::Tensor scale;  ///< Shaped to broadcast against the tensor, like the zero point.
  at::Tensor zero_point;
  int64_t min = 0;
  int64_t max = 0;
};

std::optional<FakeQuantize> settings_of(const Call& call) {
  if (call.real("fake_quant_on", call.real("fake_quant_enabled", 1)) == 0) return std::nullopt;
  const auto setting = [&](const char* name) {
    const at::Tensor values = call.value(name).constant(name).to(at::kFloat);
    if (values.numel() == 1) return values.squeeze();
    Shape shape(call[0].rank(), 1);
    shape.at(call[0].axis(call.integer("axis", call.integer("ch_axis")))) = -1;
    return values.view(shape);
  };
  return FakeQuantize{setting("scale"), setting("zero_point").round(), call.integer("quant_min"),
                      call.integer("quant_max")};
}

Value fake_quantize(Call& call) {
  call.describe("FakeQuantize", {{"quant_min", call.integer("quant_min")}, {"quant_max", call.integer("quant_max")}});
  const std::optional<FakeQuantize> settings = settings_of(call);
  if (!settings) return call[0];
  const auto& [scale, zero_point, min, max] = *settings;
  supported_if(scale.gt(0).all().item<bool>() && scale.isfinite().all().item<bool>(), "its scale is not positive");
  // LibTorch multiplies by the scale's reciprocal where ONNX divides, so ties may fall either way.
  call.tolerance = scale.max().item<double>();
  const int bits = std::max(min < 0 ? bits_for(std::min(min, -max - 1), std::max(max, -min - 1)) : bits_for(0, max), 2);
  if (scale.numel() > 1 || zero_point.numel() > 1 || bits > kMaxBits) {
    const Value steps =
        unary(unary(call[0] / scale, hir::Function::Round) + zero_point, hir::Function::Clamp, min, max);
    return (steps - zero_point) * scale;
  }
  const int32_t lowered = min < 0 ? 0 : 1 << (bits - 1);
  const Quantizer trained{scale.item<float>(), zero_point.item<int32_t>() - lowered,
                          static_cast<int32_t>(min - lowered), static_cast<int32_t>(max - lowered), bits};
  return emit(hir::Requantize{trained}, {call[0]});
}

}  // namespace

bool is_fake_quantize(std::string_view name) {
  return name.find("fake_quantize_") != std::string_view::npos ||
         name.find("fused_moving_avg_obs") != std::string_view::npos;
}

void freeze_observer(Call& call) {
  if (!call.has("observer_on")) return;
  // The operator derives its scale from the range seen so far, and writes it in place.
  const auto tensor = [&](const char* name) { return call.find(name)->toTensor(); };
  const bool has_range = tensor("running_min").numel() > 0 && tensor("running_min").isfinite().all().item<bool>();
  call.set("observer_on", at::zeros_like(tensor("observer_on")));
  if (!has_range) call.set("fake_quant_on", at::zeros_like(tensor("fake_quant_on")));
}

std::optional<TrainedGrid> trained_grid(const Call& call) {
  const std::optional<FakeQuantize> settings = settings_of(call);
  if (!settings || bits_for(settings->min, settings->max) > kMaxBits) return std::nullopt;
  return TrainedGrid{settings->scale, static_cast<int32_t>(settings->min - settings->zero_point.max().item<int64_t>()),
                     static_cast<int32_t>(settings->max - settings->zero_point.min().item<int64_t>())};
}

Rules fake_quantize_rules() {
  return {
      {"fake_quantize_per_tensor_affine fake_quantize_per_tensor_affine_cachemask "
       "_fake_quantize_per_tensor_affine_cachemask_tensor_qparams _fake_quantize_learnable_per_tensor_affine "
       "fake_quantize_per_channel_affine fake_quantize_per_channel_affine_cachemask "
       "_fake_quantize_learnable_per_channel_affine fused_moving_avg_obs_fake_quant _fused_moving_avg_obs_fq_helper",
       fake_quantize}};
}

}  // namespace itc::frontend
