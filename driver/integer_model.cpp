#include "driver/integer_model.hpp"

#include <ATen/ATen.h>

#include <algorithm>

#include "ir/error.hpp"
#include "ir/hir/batches.hpp"
#include "ir/hir/integers.hpp"

namespace itc {
namespace {

namespace fs = std::filesystem;

at::ScalarType scalar_type(lir::Meaning meaning) {
  return meaning == lir::Meaning::Real ? at::kFloat : meaning == lir::Meaning::Integer ? at::kLong : at::kBool;
}

/// Joins one port's tensors of several samples, of which `rows` of axis 0 are in use.
class Joiner {
 public:
  Joiner(const lir::Program& program, const lir::Port& port) : tensor_(program.tensors[port.tensor]), port_(port) {}

  void append(const lir::Bytes& data, std::optional<int64_t> rows = {}) {
    const int64_t bytes = port_.length && rows ? std::ssize(data) / port_.shape[0] * *rows : std::ssize(data);
    joined_.insert(joined_.end(), data.begin(), data.begin() + bytes);
  }

  [[nodiscard]] at::Tensor result(bool raw) const {
    Shape shape = port_.stored_shape();
    if (shape.empty()) shape = {1};
    const at::Tensor flat = integers_of(tensor_, joined_);
    shape[0] = flat.numel() / (element_count(shape) / shape[0]);
    return (raw ? flat.clone() : dequantize(flat, tensor_.quantizer, port_.meaning)).view(shape);
  }

 private:
  const lir::Tensor& tensor_;
  const lir::Port& port_;
  lir::Bytes joined_;
};

}  // namespace

lir::SavedModel open_saved_model(const fs::path& folder_or_file) {
  if (!fs::is_directory(folder_or_file)) return lir::load(folder_or_file);
  std::vector<fs::path> found;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_or_file)) {
    if (entry.path().extension() == ".itc") found.push_back(entry.path());
  }
  if (found.size() > 1) throw UserError("{} holds several .itc files; name the one to use", folder_or_file.string());
  if (found.empty()) {
    throw UserError("{} holds no .itc file; give the folder that itc-quant wrote for a model with samples (--calib)",
                    folder_or_file.string());
  }
  return lir::load(found[0]);
}

std::vector<frontend::InputSpec> input_specs(const lir::Program& program) {
  std::vector<frontend::InputSpec> specs;
  specs.reserve(program.inputs.size());
  for (const lir::Port& port : program.inputs) specs.push_back({port.name, scalar_type(port.meaning), port.shape});
  return specs;
}

std::vector<std::vector<lir::Bytes>> quantize_inputs(const lir::Program& program, const hir::Tensors& batch) {
  std::vector<std::vector<lir::Bytes>> samples(batch[0].size(0));
  for (size_t i = 0; i < batch.size(); ++i) {
    const lir::Port& port = program.inputs[i];
    const lir::Tensor& tensor = program.tensors[port.tensor];
    const Quantizer& quantizer = tensor.quantizer;
    at::Tensor steps = port.meaning == lir::Meaning::Real ? (batch[i] / quantizer.scale).round_()
                                                          : batch[i].to(at::kLong, false, true);
    steps.add_(quantizer.zero_point).clamp_(quantizer.min, quantizer.max);
    if (port.channels_last) steps = steps.movedim(2, -1);
    const at::Tensor integers = steps.to(hir::scalar_type(tensor.type())).contiguous();
    const auto* data = static_cast<const std::byte*>(integers.const_data_ptr());
    for (std::vector<lir::Bytes>& sample : samples) {
      sample.emplace_back(data, data + tensor.bytes());
      data += tensor.bytes();
    }
  }
  return samples;
}

at::Tensor integers_of(const lir::Tensor& tensor, std::span<const std::byte> data) {
  const int64_t count = std::ssize(data) / static_cast<int64_t>(tensor.type());
  if (count == 0) return at::empty({0}, hir::scalar_type(tensor.type()));
  return at::from_blob(const_cast<std::byte*>(data.data()), {count}, hir::scalar_type(tensor.type()));
}

at::Tensor dequantize(const at::Tensor& integers, const Quantizer& quantizer, lir::Meaning meaning) {
  if (meaning == lir::Meaning::Real) return integers.to(at::kFloat).sub_(quantizer.zero_point).mul_(quantizer.scale);
  return integers.to(at::kLong).sub_(quantizer.zero_point).to(scalar_type(meaning));
}

NamedTensors run_samples(const lir::Program& program, const hir::Samples& samples, bool raw) {
  const lir::Interpreter interpreter(program);
  std::vector<Joiner> outputs;
  std::vector<Joiner> inputs;
  for (const lir::Port& port : program.outputs) outputs.emplace_back(program, port);
  int64_t input_bytes = 1;
  for (const lir::Port& port : program.inputs) {
    if (raw) inputs.emplace_back(program, port);
    input_bytes += program.tensors[port.tensor].bytes();
  }
  struct Batch {
    std::vector<std::vector<lir::Bytes>> inputs;
    std::vector<std::vector<lir::Result>> results;
  };
  hir::reduce_batches(
      "running", std::clamp<int64_t>(100'000 / input_bytes, 1, 64), samples,
      [&](const hir::Tensors& tensors, int64_t) {
        Batch batch{.inputs = quantize_inputs(program, tensors)};
        for (const std::vector<lir::Bytes>& sample : batch.inputs) batch.results.push_back(interpreter.run(sample));
        return batch;
      },
      [&](const Batch& batch) {
        for (size_t s = 0; s < batch.results.size(); ++s) {
          for (size_t i = 0; i < outputs.size(); ++i)
            outputs[i].append(batch.results[s][i].data, batch.results[s][i].rows);
          for (size_t i = 0; i < inputs.size(); ++i) inputs[i].append(batch.inputs[s][i]);
        }
      });
  NamedTensors arrays;
  for (size_t i = 0; i < outputs.size(); ++i) arrays.emplace_back(fmt::format("output{}", i), outputs[i].result(raw));
  for (size_t i = 0; i < inputs.size(); ++i) arrays.emplace_back(fmt::format("input{}", i), inputs[i].result(raw));
  return arrays;
}

}  // namespace itc
