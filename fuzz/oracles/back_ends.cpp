#include <ATen/ATen.h>

#include "driver/integer_model.hpp"
#include "export/onnx/write.hpp"
#include "fuzz/oracles/oracles.hpp"
#include "fuzz/random.hpp"

namespace itc::fuzz {
namespace {

at::Tensor tensor_of(const lir::Program& program, const lir::Port& port, const lir::Bytes& data) {
  return integers_of(program.tensors[port.tensor], data).view(port.stored_shape()).clone();
}

std::vector<hir::Tensors> interpret(const lir::Program& program, const IntegerSamples& samples) {
  const lir::Interpreter interpreter(program);
  std::vector<hir::Tensors> results;
  for (const std::vector<lir::Bytes>& sample : samples) {
    hir::Tensors& outputs = results.emplace_back();
    for (const lir::Result& result : interpreter.run(sample)) {
      const lir::Port& port = program.outputs[outputs.size()];
      const at::Tensor whole = tensor_of(program, port, result.data);
      outputs.push_back(port.length ? whole.slice(0, 0, result.rows) : whole);
    }
  }
  return results;
}

void expect_same(const std::vector<hir::Tensors>& expected, const std::vector<hir::Tensors>& got) {
  for (size_t sample = 0; sample < expected.size(); ++sample) {
    for (size_t k = 0; k < expected[sample].size(); ++k) {
      const double error = distance(expected[sample][k], got.at(sample).at(k));
      expect(error == 0, "output {} of sample {} differs from the interpreter's by up to {}", k, sample, error);
    }
  }
}

/// The quantized graph in float. With `random`, each value that a node computes is first moved by up to a step.
std::vector<hir::Tensors> simulate(const hir::Graph& graph, const hir::Tensors& samples, Random* random) {
  const hir::Edges edges(graph);
  return run_graph(graph, samples, [&](hir::ValueId id, const at::Tensor& x) {
    const std::optional<Quantizer>& quantizer = graph[id].quantizer;
    if (!x.is_floating_point() || !quantizer) return x;
    const auto compares = [&](int reader) { return graph.nodes[reader].as<hir::Compare>() != nullptr; };
    if (graph[id].is_constant() && !edges.is_output[id] && std::ranges::all_of(edges.readers[id], compares)) return x;
    const std::optional<int> writer = edges.writer[id];
    if (random == nullptr || !writer || hir::only_moves_data(graph.nodes[*writer].op)) {
      return hir::fake_quantize(x, *quantizer);
    }
    // Half of the noise is common to all elements, as the rounding of equal values is.
    const at::Tensor noise = random->uniform(x.sizes().vec(), -0.5, 0.5) + random->real(-0.5, 0.5);
    return hir::fake_quantize(x + noise * quantizer->scale, *quantizer);
  });
}

/// The graph with its biases and borders on the grids that the file has them on.
hir::Graph as_written(hir::Graph graph) {
  for (hir::Node& node : graph.nodes) {
    const std::vector<hir::Weights*> weights = hir::weights_of(node.op);
    if (weights.size() != 1) continue;
    const Quantizer& input = *graph[node.inputs[0]].quantizer;
    const at::Tensor scales = hir::channel_scales(*weights[0]).to(at::kDouble) * input.scale;
    weights[0]->bias = (hir::integer_bias(*weights[0], input.scale) * scales).to(at::kFloat);
    if (auto* conv = node.as<hir::Conv>(); conv != nullptr && conv->pad_value.defined()) {
      conv->pad_value = hir::fake_quantize(conv->pad_value, input);
    }
  }
  return graph;
}

/// Whether the formula rounds or takes the sign of what it has computed, so that the last bit of a float decides.
bool jumps_inside(const hir::Formula& formula) {
  return std::ranges::any_of(formula, [](const hir::Step& step) {
    return step.x > 0 && step.function >= hir::Function::Sign && step.function <= hir::Function::Trunc;
  });
}

/// ONNX Runtime takes a variance as the difference of two means, which cancel where a row is nearly constant.
bool cancels(const hir::Normalize& op, const at::Tensor& x) {
  const at::Tensor rows = x.flatten(x.dim() - op.gain.dim());
  const at::Tensor mean = rows.mean(-1, true);
  return op.centered &&
         ((rows - mean).square().mean(-1, true) + op.epsilon).lt(mean.square() * 1e-3).any().item<bool>();
}

/// ONNX Runtime's functions are exact to float32's last bits of their argument, which is coarse in a far tail.
bool stays_in_tail(const hir::Value& result, const at::Tensor& x) {
  return result.type == at::kFloat && result.quantizer->scale < 0x1p-23 * x.abs().max().item<double>();
}

/// Whether float32 gives the graph no one result on these samples, in a way that disturbed roundings do not show.
bool is_fragile(const hir::Graph& graph, const hir::Tensors& samples) {
  const hir::Edges edges(graph);
  bool found = false;
  std::ignore = hir::run(graph, samples, [&](hir::ValueId id, const at::Tensor& x) {
    if (!x.is_floating_point() || !graph[id].quantizer) return x;
    at::Tensor rounded = hir::fake_quantize(x, *graph[id].quantizer);
    for (const int reader : edges.readers[id]) {
      if (const auto* unary = graph.nodes[reader].as<hir::Unary>()) {
        found |= jumps_inside(unary->formula) || stays_in_tail(graph[graph.nodes[reader].outputs[0]], rounded);
      }
      if (const auto* normalize = graph.nodes[reader].as<hir::Normalize>()) found |= cancels(*normalize, rounded);
    }
    return rounded;
  });
  return found;
}

}  // namespace

void check_same_results(const lir::Program& a, const lir::Program& b, const IntegerSamples& samples) {
  expect_same(interpret(a, samples), interpret(b, samples));
}

void check_integer_onnx(OnnxRuntime& runtime, const lir::Program& program, const IntegerSamples& samples,
                        const std::filesystem::path& folder) {
  std::vector<hir::Tensors> inputs;
  for (const std::vector<lir::Bytes>& sample : samples) {
    hir::Tensors& tensors = inputs.emplace_back();
    for (size_t k = 0; k < sample.size(); ++k) tensors.push_back(tensor_of(program, program.inputs[k], sample[k]));
  }
  onnx_export::write_integer(program, folder / "model.int.onnx");
  expect_same(interpret(program, samples), runtime.run(folder / "model.int.onnx", inputs));
}

// ONNX Runtime rounds in an order of its own, and a step's difference early on can grow. So it may stray as far as
// simulations do whose roundings are disturbed.
void check_qdq_onnx(OnnxRuntime& runtime, const hir::Graph& quantized, const hir::Tensors& samples,
                    const std::filesystem::path& folder) {
  constexpr size_t kDisturbedRuns = 12;
  std::vector<hir::Tensors> inputs(samples.front().size(0));
  for (int64_t sample = 0; sample < std::ssize(inputs); ++sample) {
    for (const at::Tensor& input : samples) inputs[sample].push_back(input[sample]);
  }
  onnx_export::write_qdq(quantized, folder / "model.onnx");
  const std::vector<hir::Tensors> got = runtime.run(folder / "model.onnx", inputs);
  const hir::Graph graph = as_written(quantized);
  const std::vector<hir::Tensors> expected = simulate(graph, samples, nullptr);
  Random random(0);
  std::vector<std::vector<hir::Tensors>> disturbed;
  for (size_t run = 0; run < got.size(); ++run) {
    const size_t sample = run % inputs.size();
    for (size_t k = 0; k < graph.outputs.size(); ++k) {
      const hir::Value& value = graph[graph.outputs[k].value];
      const at::Tensor& wanted = expected[sample][k];
      if (value.type == at::kFloat && wanted.isnan().any().item<bool>()) continue;
      const double step = value.type == at::kFloat ? value.quantizer->scale : 0;
      const double error = distance(got[run][k], wanted);
      if (error <= 1.01 * step) continue;
      if (disturbed.empty() && is_fragile(graph, samples)) return;
      while (disturbed.size() < kDisturbedRuns) disturbed.push_back(simulate(graph, samples, &random));
      double spread = 0;
      for (const std::vector<hir::Tensors>& results : disturbed)
        spread = std::max(spread, distance(results[sample][k], wanted));
      expect(error <= 1.01 * step + 2 * spread, "output {} of sample {}{} is off by {:.3g}, with steps of {:.3g}", k,
             sample, run < inputs.size() ? "" : " in a batch", error, step);
    }
  }
}

}  // namespace itc::fuzz
