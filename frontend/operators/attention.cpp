#include <ATen/ATen.h>

#include <cmath>

#include "frontend/operators/table.hpp"

namespace itc::frontend {
namespace {

/// A boolean mask says which keys take part, and any other is added to the scores.
Value attention_weights(const Value& queries, const Value& keys, const Value& mask, double scale) {
  const Value scores = scaled(matmul(queries, transpose(keys, -1, -2)), scale);
  const hir::Softmax softmax{scores.rank() - 1};
  if (!mask.defined()) return emit(softmax, {scores});
  const bool is_boolean = mask.type() == at::kBool;
  if (mask.is_constant() && mask.example.eq(is_boolean).all().item<bool>()) return emit(softmax, {scores});
  return is_boolean ? emit(softmax, {scores, mask}) : emit(softmax, {scores + mask});
}

/// Gives each query head the key or value head of its group.
Value for_each_head(const Value& x, const Value& queries) {
  if (x.rank() < 3 || queries.rank() < 3 || x.size(-3) == 1 || x.size(-3) >= queries.size(-3)) return x;
  const Value groups = unsqueeze(x, -3);
  Shape shape = groups.shape();
  shape.end()[-3] = queries.size(-3) / x.size(-3);
  const Value repeated = expand(groups, shape);
  return reshape(repeated, repeated.example.flatten(-4, -3).sizes().vec());
}

Value scaled_dot_product(Call& call) {
  call.describe("ScaledDotProductAttention", {{"is_causal", call.flag("is_causal")}});
  const Value queries = call[0];
  const Value keys = for_each_head(call[1], queries);
  const Value mask =
      call.flag("is_causal") ? at::ones({queries.size(-2), keys.size(-2)}, at::kBool).tril() : call.value("attn_mask");
  const double scale = call.real("scale", 1 / std::sqrt(queries.size(-1)));
  return matmul(attention_weights(queries, keys, mask, scale), for_each_head(call[2], queries));
}

/// The fused layers' attention on [batch][steps][width]. Returns the result and each head's weights.
Values multi_head(const Call& call, const Values& inputs, int64_t heads) {
  const int64_t width = call.integer("embed_dim");
  const int64_t batch = inputs[0].size(0);
  Values projected;
  for (int64_t i = 0; i < 3; ++i) {
    const Value all = linear(inputs[i], slice(call.value("qkv_weight"), 0, i * width, width),
                             slice(call.value("qkv_bias"), 0, i * width, width));
    projected.push_back(transpose(reshape(all, {batch, -1, heads, width / heads}), 1, 2));
  }
  Value mask = call.value("mask");
  if (mask.defined()) {
    // Any mask counts as boolean here, and marks the keys to leave out. Type 1 is a key padding mask.
    mask = logical_not(cast(mask, at::kBool));
    if (mask.rank() == 2 && call.integer("mask_type") == 1) mask = reshape(mask, {batch, 1, 1, -1});
  }
  const Value weights = attention_weights(projected[0], projected[1], mask, 1 / std::sqrt(width / heads));
  const Value mixed = reshape(transpose(matmul(weights, projected[2]), 1, 2), inputs[0].shape());
  return {linear(mixed, call.value("proj_weight"), call.value("proj_bias")), weights};
}

Values fused_attention(Call& call) {
  Values results = multi_head(call, {call[0], call[1], call[2]}, call.integer("num_head"));
  if (!call.flag("need_weights")) return {results[0]};
  if (call.flag("average_attn_weights")) results[1] = squeeze(reduce(results[1], hir::Reduce::Kind::Mean, {1}), 1);
  return results;
}

Value encoder_layer(Call& call) {
  call.describe("TransformerEncoderLayer",
                {{"d_model", call.integer("embed_dim")}, {"nhead", call.integer("num_heads")}});
  const auto residual = [&](const Value& x, const std::string& index, const auto& branch) {
    const auto norm = [&](const Value& y) {
      return normalize(y, 1, true, call.real("eps"), call.value("norm_weight_" + index),
                       call.value("norm_bias_" + index));
    };
    return call.flag("norm_first") ? x + branch(norm(x)) : norm(x + branch(x));
  };
  const Value attended =
      residual(call[0], "1", [&](const Value& x) { return multi_head(call, {x, x, x}, call.integer("num_heads"))[0]; });
  return residual(attended, "2", [&](const Value& x) {
    const Value hidden = linear(x, call.value("ffn_weight_1"), call.value("ffn_bias_1"));
    const Value active = call.flag("use_gelu") ? unary(hidden, hir::Function::Gelu) : maximum(hidden, 0);
    return linear(active, call.value("ffn_weight_2"), call.value("ffn_bias_2"));
  });
}

}  // namespace

Rules attention_rules() {
  return {{"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu", scaled_dot_product},
          {"_native_multi_head_attention", fused_attention},
          {"_transformer_encoder_layer_fwd", encoder_layer}};
}

}  // namespace itc::frontend
