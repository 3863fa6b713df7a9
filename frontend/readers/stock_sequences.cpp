// The recurrent and attention modules of torch.nn, called without masks and from a state of zeros.

#include <ATen/ATen.h>

#include "frontend/readers/formulas.hpp"
#include "frontend/readers/stock_modules.hpp"

namespace itc::frontend {
namespace {

using Module = const StockModule&;
using Arguments = const Tensors&;

Tensors recurrent(Module module, Arguments in) {
  const std::string mode = module.attribute("mode").toStringRef();
  const int64_t batch_axis = module.flag("batch_first") ? 0 : 1;
  const bool lacks_batch = in[0].dim() == 2;
  const at::Tensor x = lacks_batch ? in[0].unsqueeze(batch_axis) : in[0];
  TORCH_CHECK(x.dim() == 3 && x.size(2) == module.integer("input_size"), "expected sequences of ",
              module.integer("input_size"), " features");
  const c10::IValue names = module.attribute("_flat_weights_names");
  Tensors parameters;
  for (const c10::IValue& name : names.toListRef()) parameters.push_back(module.tensor(name.toStringRef()));
  const int64_t cells = module.integer("num_layers") * (module.flag("bidirectional") ? 2 : 1);
  const auto zeros = [&](const char* size) { return at::zeros({cells, x.size(batch_axis), module.integer(size)}); };
  const at::Tensor hidden = zeros(module.flag("proj_size") ? "proj_size" : "hidden_size");
  const std::map<std::string, std::string> ops = {
      {"LSTM", "lstm"}, {"GRU", "gru"}, {"RNN_TANH", "rnn_tanh"}, {"RNN_RELU", "rnn_relu"}};
  Tensors results = module.call(ops.at(mode) + ".input",
                                {{"input", x},
                                 {"hx", mode == "LSTM" ? c10::IValue(Tensors{hidden, zeros("hidden_size")}) : hidden},
                                 {"params", parameters},
                                 {"has_biases", module.flag("bias")},
                                 {"train", false}});
  for (size_t i = 0; i < results.size() && lacks_batch; ++i) results[i] = results[i].squeeze(i == 0 ? batch_axis : 1);
  return results;
}

Tensors recurrent_cell(Module module, Arguments in) {
  const bool is_lstm = module.type() == "LSTMCell";
  const at::Tensor zeros = at::zeros({in[0].size(0), module.integer("hidden_size")});
  const std::string op = is_lstm ? "lstm_cell"
                         : module.type() == "GRUCell"
                             ? "gru_cell"
                             : "rnn_" + module.attribute("nonlinearity").toStringRef() + "_cell";
  return module.call(op, {{"input", in[0]},
                          {"hx", is_lstm ? c10::IValue(Tensors{zeros, zeros}) : zeros},
                          {"w_ih", module.attribute("weight_ih")},
                          {"w_hh", module.attribute("weight_hh")},
                          {"b_ih", module.attribute("bias_ih")},
                          {"b_hh", module.attribute("bias_hh")}});
}

Tensors attention(Module module, Arguments in) {
  const bool steps_first = in[0].dim() == 3 && !module.flag("batch_first");
  const int64_t width = module.integer("embed_dim");
  const at::Tensor packed = module.tensor("in_proj_weight");
  const at::Tensor bias = module.tensor("in_proj_bias");
  Tensors heads;
  for (int64_t i = 0; i < 3; ++i) {
    const char letter = "qkv"[i];
    at::Tensor x = at::linear(
        steps_first ? in[i].transpose(0, 1) : in[i],
        packed.defined() ? packed.narrow(0, i * width, width) : module.tensor(fmt::format("{}_proj_weight", letter)),
        bias.defined() ? bias.narrow(0, i * width, width) : bias);
    const auto append = [&](const at::Tensor& row) { x = at::cat({x, row.expand(x.narrow(-2, 0, 1).sizes())}, -2); };
    if (const at::Tensor row = module.tensor(fmt::format("bias_{}", letter)); row.defined()) append(row.flatten());
    if (i > 0 && module.flag("add_zero_attn")) append(at::zeros({width}));
    heads.push_back(split_heads(x, module.integer("num_heads")));
  }
  const at::Tensor weights = (heads[0].matmul(heads[1].transpose(-1, -2)) / std::sqrt(heads[0].size(-1))).softmax(-1);
  const StockModule projection = module.child("out_proj");
  const at::Tensor y =
      at::linear(join_heads(weights.matmul(heads[2])), projection.tensor("weight"), projection.tensor("bias"));
  return {steps_first ? y.transpose(0, 1) : y, weights.mean(-3)};
}

at::Tensor activate(Module module, const at::Tensor& x) {
  if (module.has_child("activation")) return module.child("activation")(x);
  const std::string function = module.attribute("activation").toStringRef();
  const std::string name = function.substr(function.rfind('.') + 1);
  static const std::set<std::string> known = {"relu", "relu6", "leaky_relu", "elu",     "gelu",
                                              "silu", "mish",  "tanh",       "sigmoid", "hardswish"};
  if (!function.starts_with("torch.") || !known.contains(name)) {
    throw UserError("its activation {:?} is code that the file does not hold; save the model with torch.export",
                    function);
  }
  return module.call(name, {{"self", x}})[0];
}

/// An encoder layer, or with a memory a decoder layer.
Tensors transformer_layer(Module module, Arguments in) {
  at::Tensor x = in[0];
  int sublayer = 0;
  const auto add = [&](const auto& branch) {
    const StockModule norm = module.child(fmt::format("norm{}", ++sublayer));
    x = module.flag("norm_first") ? x + branch(norm(x)) : norm(x + branch(x));
  };
  add([&](const at::Tensor& y) { return module.child("self_attn")({y, y, y}).at(0); });
  if (in.size() > 1) add([&](const at::Tensor& y) { return module.child("multihead_attn")({y, in[1], in[1]}).at(0); });
  add([&](const at::Tensor& y) { return module.child("linear2")(activate(module, module.child("linear1")(y))); });
  return {x};
}

Tensors transformer_stack(Module module, Tensors in) {
  for (Module layer : module.child("layers").children()) in[0] = layer(in).at(0);
  return {module.has_child("norm") ? module.child("norm")(in[0]) : in[0]};
}

}  // namespace

std::vector<Forward> sequence_forwards() {
  return {
      {"LSTM GRU RNN", recurrent},
      {"LSTMCell GRUCell RNNCell", recurrent_cell},
      {"MultiheadAttention", attention, {"query", "key", "value"}},
      {"TransformerEncoderLayer", transformer_layer, {"src"}},
      {"TransformerDecoderLayer", transformer_layer, {"tgt", "memory"}},
      {"TransformerEncoder", transformer_stack, {"src"}},
      {"TransformerDecoder", transformer_stack, {"tgt", "memory"}},
      {"Transformer",
       [](Module m, Arguments in) { return m.child("decoder")({in[1], m.child("encoder")(in[0])}); },
       {"src", "tgt"}},
  };
}

}  // namespace itc::frontend
