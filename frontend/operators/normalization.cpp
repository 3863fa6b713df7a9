#include <ATen/ATen.h>

#include <limits>

#include "frontend/operators/table.hpp"

namespace itc::frontend {
namespace {

/// x * weight + bias along the channels, where either may be absent.
Value per_channel(const Value& x, const Call& call) {
  const Value weight = call.value("weight");
  const Value bias = call.value("bias");
  if (!weight.defined() && !bias.defined()) return x;
  if (weight.is_constant() && bias.is_constant()) {
    return emit(hir::Affine{1, weight.defined() ? weight.example : at::ones({x.size(1)}),
                            bias.defined() ? bias.example : at::zeros({x.size(1)})},
                {x});
  }
  Shape shape(x.rank() - 1, 1);
  shape[0] = x.size(1);
  const Value product = weight.defined() ? x * reshape(weight, shape) : x;
  return bias.defined() ? product + reshape(bias, shape) : product;
}

Value normalize_groups(const Value& x, int64_t groups, const Call& call) {
  const Value rows = reshape(x, {x.size(0), groups, -1});
  return reshape(normalize(rows, 1, true, call.real("eps"), {}, {}), x.shape());
}

Value with_running_statistics(const Call& call) {
  const auto stored = [&](const char* name, double otherwise) {
    return call.has(name) ? call.value(name).constant(name).to(at::kDouble)
                          : at::full({call[0].size(1)}, otherwise, at::kDouble);
  };
  const at::Tensor mean = stored("running_mean", 0);
  const at::Tensor variance = stored("running_var", 1);
  const at::Tensor scale = stored("weight", 1) / (variance + call.real("eps")).sqrt();
  const at::Tensor shift = stored("bias", 0) - mean * scale;
  supported_if(shift.isfinite().all().item<bool>(),
               "its statistics or weights hold NaN or infinity, so the training has diverged");
  return emit(hir::Affine{1, scale.to(at::kFloat), shift.to(at::kFloat), mean.to(at::kFloat), variance.to(at::kFloat)},
              {call[0]});
}

Value batch_or_instance_norm(Call& call) {
  const Value x = call[0];
  const bool is_batch = call.name() != "instance_norm";
  call.describe(fmt::format("{}Norm{}d", is_batch ? "Batch" : "Instance", std::max<int64_t>(x.rank() - 2, 1)),
                {{"num_features", x.size(1)}, {"eps", call.real("eps")}, {"momentum", call.real("momentum")}});
  if (call.has("running_mean")) return with_running_statistics(call);
  if (!is_batch || x.size(0) == 1) return per_channel(normalize_groups(x, x.size(1), call), call);
  const Value channels_first = unsqueeze(transpose(x, 0, 1), 0);
  return per_channel(transpose(squeeze(normalize_groups(channels_first, x.size(1), call), 0), 0, 1), call);
}

Value group_norm(Call& call) {
  const int64_t groups = call.integer("num_groups", call.integer("group"));
  call.describe("GroupNorm", {{"num_groups", groups},
                              {"num_channels", call[0].size(1)},
                              {"eps", call.real("eps")},
                              {"affine", call.has("weight")}});
  return per_channel(normalize_groups(call[0], groups, call), call);
}

Value layer_norm(Call& call) {
  const bool centered = call.name().ends_with("layer_norm");
  const Shape shape = call.integers("normalized_shape");
  const double epsilon = call.real("eps", std::numeric_limits<float>::epsilon());
  call.describe(centered ? "LayerNorm" : "RMSNorm",
                {{"normalized_shape", shape}, {"eps", epsilon}, {"elementwise_affine", call.has("weight")}});
  return normalize(call[0], std::ssize(shape), centered, epsilon, call.value("weight"), call.value("bias"));
}

}  // namespace

Value normalize(const Value& x, int64_t axes, bool centered, double epsilon, const Value& gain, const Value& bias) {
  if (!gain.is_constant() || !bias.is_constant()) {
    const Value plain = normalize(x, axes, centered, epsilon, {}, {});
    const Value product = gain.defined() ? plain * gain : plain;
    return bias.defined() ? product + bias : product;
  }
  const auto sizes = x.example.sizes().slice(x.rank() - axes);
  const auto filled = [&](const Value& given, float otherwise) {
    return given.defined() ? given.example.contiguous() : at::full(sizes, otherwise, at::kFloat);
  };
  return emit(hir::Normalize{centered, epsilon, filled(gain, 1), filled(bias, 0)}, {x});
}

Rules normalization_rules() {
  return {{"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_no_training "
           "_native_batch_norm_legit_functional instance_norm",
           batch_or_instance_norm},
          {"group_norm native_group_norm", group_norm},
          {"layer_norm native_layer_norm rms_norm _fused_rms_norm", layer_norm}};
}

}  // namespace itc::frontend
