#include "driver/model.hpp"

#include <ATen/ATen.h>

#include "driver/integer_model.hpp"
#include "ir/error.hpp"

namespace itc {

Model::Model(const std::filesystem::path& folder_or_file)
    : saved_(open_saved_model(folder_or_file)), interpreter_(saved_.program) {}

std::vector<std::vector<float>> Model::run(const std::vector<std::vector<float>>& inputs) const {
  const lir::Program& program = saved_.program;
  if (inputs.size() != program.inputs.size()) {
    throw UserError("{} has {} inputs and is given {}", saved_.name, program.inputs.size(), inputs.size());
  }
  hir::Tensors batch;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const lir::Port& port = program.inputs[i];
    if (std::ssize(inputs[i]) != element_count(port.shape)) {
      throw UserError("the input {} has {} elements and is given {}", port.name, element_count(port.shape),
                      inputs[i].size());
    }
    batch.push_back(at::tensor(inputs[i]).view(port.shape).unsqueeze(0));
  }
  const std::vector<lir::Result> results = interpreter_.run(quantize_inputs(program, batch)[0]);
  std::vector<std::vector<float>> outputs;
  for (size_t i = 0; i < results.size(); ++i) {
    const lir::Port& port = program.outputs[i];
    const lir::Tensor& tensor = program.tensors[port.tensor];
    const at::Tensor reals =
        dequantize(integers_of(tensor, results[i].data), tensor.quantizer, port.meaning).to(at::kFloat);
    const int64_t count = port.length ? reals.numel() / port.shape[0] * results[i].rows : reals.numel();
    outputs.emplace_back(reals.const_data_ptr<float>(), reals.const_data_ptr<float>() + count);
  }
  return outputs;
}

}  // namespace itc
