// Recurrent layers and attention.

#include <ATen/ATen.h>

#include "frontend/readers/formulas.hpp"
#include "frontend/readers/onnx/operation.hpp"

namespace itc::frontend::onnx_import {
namespace {

using Op = const Operation&;

/// One direction of a layer, with its gates in ATen's order.
struct Cell {
  Tensors parameters;  ///< Input weights, hidden weights, input bias, hidden bias.
  Tensors state;       ///< [1][batch][hidden] each.
};

/// ATen's GRU applies the reset gate after the product. This one, ONNX's default, applies it before, step by step.
Tensors unrolled_gru(const at::Tensor& x, const Cell& cell) {
  const int64_t size = cell.state[0].size(2);
  const Tensors& parameters = cell.parameters;
  const Tensors weights = parameters[1].split(2 * size);
  at::Tensor hidden = cell.state[0][0];
  Tensors steps;
  for (const at::Tensor& step : at::linear(x, parameters[0], parameters[2] + parameters[3]).unbind()) {
    const Tensors from_input = step.split(2 * size, 1);
    const Tensors gates = (from_input[0] + at::linear(hidden, weights[0])).sigmoid().chunk(2, 1);
    hidden = at::lerp((from_input[1] + at::linear(gates[0] * hidden, weights[1])).tanh(), hidden, gates[1]);
    steps.push_back(hidden);
  }
  return {at::stack(steps), hidden.unsqueeze(0)};
}

/// Every step's hidden state, and then the last state's parts.
Tensors run_cell(Op op, const at::Tensor& x, const Cell& cell, const std::string& activation) {
  if (op.node.op == "LSTM") {
    const auto [y, hidden, memory] = at::lstm(x, cell.state, cell.parameters, true, 1, 0, false, false, false);
    return {y, hidden, memory};
  }
  if (op.node.op == "GRU" && !op.flag("linear_before_reset")) return unrolled_gru(x, cell);
  const auto run = [&](auto layer) {
    return layer(x, cell.state[0], cell.parameters, true, 1, 0, false, false, false);
  };
  const auto [y, hidden] = run(op.node.op == "GRU"    ? at::_ops::gru_input::call
                               : activation == "Relu" ? at::_ops::rnn_relu_input::call
                                                      : at::_ops::rnn_tanh_input::call);
  return {y, hidden};
}

Tensors recurrent(Op op) {
  const bool is_lstm = op.node.op == "LSTM";
  // Where each of ATen's gates lies among ONNX's.
  const Shape order = is_lstm ? Shape{0, 2, 3, 1} : op.node.op == "GRU" ? Shape{1, 0, 2} : Shape{0};
  const std::vector<std::string> usual =
      order.size() == 1 ? std::vector<std::string>{op.text("activations", "") == "Relu" ? "Relu" : "Tanh"}
      : is_lstm         ? std::vector<std::string>{"Sigmoid", "Tanh", "Tanh"}
                        : std::vector<std::string>{"Sigmoid", "Tanh"};
  for (size_t i = 0; op.has("activations") && i < op.attribute("activations").texts.size(); ++i) {
    op.supported_if(op.attribute("activations").texts[i] == usual[i % usual.size()], "unusual activations");
  }
  op.supported_if(!op.has("clip") && !op.flag("input_forget") && !(op.has(7) && op.constant(7).any().is_nonzero()),
                  "clip, input_forget or peepholes");
  const bool batch_first = op.flag("layout");
  const auto steps_first = [&](const at::Tensor& x) { return batch_first ? x.transpose(0, 1) : x; };
  const at::Tensor x = steps_first(op[0]);
  op.supported_if(!op.has(4) || op.constant(4).eq(x.size(0)).all().is_nonzero(), "sequences of several lengths");
  const int64_t directions = op.text("direction", "forward") == "bidirectional" ? 2 : 1;
  const int64_t size = op[2].size(-1);
  const int64_t rows = size * std::ssize(order);
  op.valid_if(x.dim() == 3 && size > 0 && op[1].sizes() == Shape{directions, rows, x.size(2)} &&
                  op[2].sizes() == Shape{directions, rows, size},
              "weight");
  const at::Tensor biases = op.has(3) ? op[3].reshape({directions, 2, rows}) : at::zeros({directions, 2, rows});
  const Shape state_shape = {directions, x.size(1), size};

  std::vector<Tensors> outputs(is_lstm ? 3 : 2);
  for (int64_t direction = 0; direction < directions; ++direction) {
    Cell cell;
    for (const at::Tensor& each : {op[1][direction], op[2][direction], biases[direction][0], biases[direction][1]}) {
      cell.parameters.push_back(each.unflatten(0, {-1, size}).index_select(0, at::tensor(order)).flatten(0, 1));
    }
    for (size_t input = 5; input < 4 + outputs.size(); ++input) {
      const at::Tensor state = op.has(input) ? steps_first(op[input]).expand(state_shape) : at::zeros(state_shape);
      cell.state.push_back(state.narrow(0, direction, 1));
    }
    const bool is_reversed = direction == 1 || op.text("direction", "") == "reverse";
    Tensors results = run_cell(op, is_reversed ? x.flip(0) : x, cell, usual[0]);
    results[0] = (is_reversed ? results[0].flip(0) : results[0]).unsqueeze(1);
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(results[i]);
  }
  Tensors results = {batch_first ? at::cat(outputs[0], 1).permute({2, 0, 1, 3}) : at::cat(outputs[0], 1)};
  for (size_t i = 1; i < outputs.size(); ++i) results.push_back(steps_first(at::cat(outputs[i])));
  return results;
}

Tensors attention(Op op) {
  op.supported_if(op.real("softcap", 0) == 0 && !op.has(6), "softcap or nonpad_kv_seqlen");
  const bool is_flat = op[0].dim() == 3;
  const auto heads = [&](size_t input, const char* count) {
    return is_flat ? split_heads(op[input], op.integer(count)) : op[input];
  };
  const auto after_past = [&](size_t input) {
    const at::Tensor now = heads(input, "kv_num_heads");
    return op.has(input + 3) ? at::cat({op[input + 3], now}, 2) : now;
  };
  const at::Tensor queries = heads(0, "q_num_heads");
  const at::Tensor keys = after_past(1);
  const at::Tensor values = after_past(2);
  op.valid_if(queries.dim() == 4 && keys.dim() == 4 && keys.numel() > 0 && values.numel() > 0, "input");
  at::Tensor mask = op.optional(3);
  if (op.flag("is_causal")) {
    const at::Tensor earlier = at::ones({queries.size(2), keys.size(2)}, at::kBool).tril(op.has(4) ? op[4].size(2) : 0);
    mask = !mask.defined() ? earlier : mask.is_floating_point() ? at::where(earlier, mask, -INFINITY) : mask & earlier;
  }
  const double scale = op.real("scale", 1 / std::sqrt(queries.size(3)));
  const at::Tensor y = at::scaled_dot_product_attention(
      queries, keys, values, mask.defined() ? std::optional(mask) : std::nullopt, 0, false, scale, /*enable_gqa=*/true);
  return {is_flat ? join_heads(y) : y, keys, values};
}

at::Tensor rotary_embedding(Op op) {
  const bool is_flat = op[0].dim() == 3;
  const at::Tensor x = is_flat ? split_heads(op[0], op.integer("num_heads")) : op[0];
  const int64_t width = op.flag("rotary_embedding_dim") ? op.integer("rotary_embedding_dim") : x.size(3);
  const auto table = [&](size_t input) {
    return (op.has(3) ? at::embedding(op[input], op[3]) : op[input]).narrow(2, 0, width / 2).unsqueeze(1);
  };
  const int64_t axis = op.flag("interleaved") ? 4 : 3;
  const Tensors pair = x.narrow(3, 0, width).unflatten(3, axis == 4 ? Shape{-1, 2} : Shape{2, -1}).unbind(axis);
  const at::Tensor cos = table(1);
  const at::Tensor sin = table(2);
  const at::Tensor turned = at::stack({pair[0] * cos - pair[1] * sin, pair[0] * sin + pair[1] * cos}, axis).flatten(3);
  const at::Tensor y = at::cat({turned, x.slice(3, width)}, 3);
  return is_flat ? join_heads(y) : y;
}

}  // namespace

Spellings sequence_spellings() {
  return {{"LSTM GRU RNN", recurrent}, {"Attention", attention}, {"RotaryEmbedding", rotary_embedding}};
}

}  // namespace itc::frontend::onnx_import
