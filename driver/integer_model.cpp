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

frontend::OpenedSamples open_samples_for(const lir::SavedModel& model, const fs::path& data, ImageOptions given) {
  const bool has_options = given != ImageOptions();
  const auto inherit = [&]<class Option>(Option ImageOptions::* option) {
    if (given.*option == Option()) given.*option = model.images.*option;
  };
  inherit(&ImageOptions::resize);
  inherit(&ImageOptions::crop);
  inherit(&ImageOptions::interpolation);
  inherit(&ImageOptions::white);
  inherit(&ImageOptions::mean);
  inherit(&ImageOptions::deviation);
  frontend::OpenedSamples samples = frontend::open_samples(data, input_specs(model.program), given, model.column_names);
  if (has_options && !samples.are_images) samples.notes.push_back(frontend::note_on_no_images(data));
  return samples;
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

void run_batches(const lir::Program& program, const hir::Samples& samples, bool raw,
                 const std::function<void(const NamedTensors&)>& take) {
  const lir::Interpreter interpreter(program);
  int64_t sample_bytes = 1;
  for (const auto* ports : {&program.inputs, &program.outputs}) {
    for (const lir::Port& port : *ports) sample_bytes += program.tensors[port.tensor].bytes();
  }
  const auto run = [&](const hir::Tensors& batch, int64_t) {
    std::vector<Joiner> outputs;
    std::vector<Joiner> inputs;
    outputs.reserve(program.outputs.size());
    for (const lir::Port& port : program.outputs) outputs.emplace_back(program, port);
    for (size_t i = 0; raw && i < batch.size(); ++i) inputs.emplace_back(program, program.inputs[i]);
    for (const std::vector<lir::Bytes>& sample : quantize_inputs(program, batch)) {
      const std::vector<lir::Result> results = interpreter.run(sample);
      for (size_t i = 0; i < outputs.size(); ++i) outputs[i].append(results[i].data, results[i].rows);
      for (size_t i = 0; i < inputs.size(); ++i) inputs[i].append(sample[i]);
    }
    NamedTensors arrays;
    for (size_t i = 0; i < outputs.size(); ++i) arrays.emplace_back(fmt::format("output{}", i), outputs[i].result(raw));
    for (size_t i = 0; i < inputs.size(); ++i) arrays.emplace_back(fmt::format("input{}", i), inputs[i].result(raw));
    return arrays;
  };
  hir::reduce_batches("running", std::clamp<int64_t>(100'000 / sample_bytes, 1, 64), samples, run, take);
}

NamedTensors run_samples(const lir::Program& program, const hir::Samples& samples, bool raw) {
  NamedTensors arrays;
  std::vector<hir::Tensors> pieces;
  run_batches(program, samples, raw, [&](const NamedTensors& batch) {
    arrays = batch;
    pieces.resize(batch.size());
    for (size_t i = 0; i < batch.size(); ++i) pieces[i].push_back(batch[i].second);
  });
  for (size_t i = 0; i < arrays.size(); ++i) arrays[i].second = at::cat(pieces[i]);
  return arrays;
}

}  // namespace itc
