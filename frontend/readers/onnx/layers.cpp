// Matrix products and normalization.

#include <ATen/ATen.h>

#include "frontend/readers/formulas.hpp"
#include "frontend/readers/onnx/operation.hpp"

namespace itc::frontend::onnx_import {
namespace {

using Op = const Operation&;

constexpr double kEpsilon = 1e-5;

at::Tensor gemm(Op op) {
  op.valid_if(op[0].dim() == 2 && op[1].dim() == 2, "input");
  const at::Tensor a = op.flag("transA") ? op[0].t() : op[0];
  const at::Tensor b = op.flag("transB") ? op[1].t() : op[1];
  return at::addmm(op.has(2) ? op[2] : at::zeros({}), a, b, op.has(2) ? op.real("beta", 1) : 0, op.real("alpha", 1));
}

at::Tensor batch_norm(Op op) {
  op.supported_if(op.flag("spatial", true), "spatial=0");
  return at::batch_norm(op[0], op[1], op[2], op[3], op[4], /*training=*/false, 1 - op.real("momentum", 0.9),
                        op.real("epsilon", kEpsilon), false);
}

at::Tensor instance_norm(Op op) {
  return at::instance_norm(op[0], op[1], op[2], {}, {}, true, 0.1, op.real("epsilon", kEpsilon), false);
}

at::Tensor group_norm(Op op) {
  const int64_t groups = op.integer("num_groups");
  op.valid_if(groups > 0, "num_groups");
  // Opset 18 has one gain for each group.
  const auto per_channel = [&](const at::Tensor& values) {
    return values.numel() == groups ? values.repeat_interleave(op[0].size(1) / groups) : values;
  };
  return at::group_norm(op[0], groups, per_channel(op[1]), per_channel(op[2]), op.real("epsilon", kEpsilon));
}

Tensors layer_norm(Op op) {
  const int64_t axis = op.axis(-1);
  const at::IntArrayRef shape = op[0].sizes().slice(axis);
  const double epsilon = op.real("epsilon", kEpsilon);
  const bool is_centered = op.node.op == "LayerNormalization";
  // The gain and the bias may broadcast, and even vary along the axes in front.
  const bool is_plain = op[1].sizes() == shape && (!op.has(2) || op[2].sizes() == shape);
  const at::Tensor gain = is_plain ? op[1] : at::Tensor();
  at::Tensor y = is_centered ? at::layer_norm(op[0], shape, gain, is_plain ? op.optional(2) : at::Tensor(), epsilon)
                             : at::rms_norm(op[0], shape, is_plain ? std::optional(gain) : std::nullopt, epsilon);
  if (!is_plain) y = op.has(2) ? y * op[1] + op[2] : y * op[1];
  if (op.node.outputs.size() == 1) return {y};
  Shape axes(shape.size());
  std::iota(axes.begin(), axes.end(), axis);
  const auto [variance, mean] = at::var_mean(op[0], axes, /*unbiased=*/false, /*keepdim=*/true);
  return {y, mean, (variance + epsilon).rsqrt()};
}

at::Tensor mean_variance_norm(Op op) {
  const Shape axes = op.has("axes") ? op.integers("axes") : Shape{0, 2, 3};
  const auto [deviation, mean] = at::std_mean(op[0], axes, /*unbiased=*/false, /*keepdim=*/true);
  return (op[0] - mean) / (deviation + 1e-9);
}

at::Tensor local_response(Op op) {
  const int64_t size = op.integer("size");
  return local_response_norm(op[0], size, (size - 1) / 2, op.real("alpha", 1e-4), op.real("beta", 0.75),
                             op.real("bias", 1));
}

}  // namespace

Spellings layer_spellings() {
  return {
      {"Gemm", gemm},
      {"MatMul", [](Op op) { return at::matmul(op[0], op[1]); }},
      {"Einsum", [](Op op) { return at::einsum(op.text("equation", ""), op.all()); }},
      {"BatchNormalization", batch_norm},
      {"InstanceNormalization", instance_norm},
      {"GroupNormalization", group_norm},
      {"LayerNormalization RMSNormalization SimplifiedLayerNormalization", layer_norm},
      {"MeanVarianceNormalization", mean_variance_norm},
      {"LpNormalization",
       [](Op op) { return op[0] / op[0].norm(op.integer("p", 2), op.axis(-1), true).clamp_min(1e-12); }},
      {"LRN", local_response},
      {"Dropout", [](Op op) { return Tensors{op[0], at::ones(op[0].sizes(), at::kBool)}; }},
  };
}

}  // namespace itc::frontend::onnx_import
