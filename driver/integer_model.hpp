#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <span>
#include <vector>

#include "frontend/sample_files.hpp"
#include "ir/hir/evaluate.hpp"
#include "ir/lir/interpreter.hpp"
#include "ir/lir/saved_model.hpp"

namespace itc {

/// Opens an .itc file, or the one in a folder that the quantizer wrote.
[[nodiscard]] lir::SavedModel open_saved_model(const std::filesystem::path& folder_or_file);

[[nodiscard]] std::vector<frontend::InputSpec> input_specs(const lir::Program& program);

/// Opens samples for a saved model. Images are preprocessed as they were for the quantizer, but for the options
/// `given`.
[[nodiscard]] frontend::OpenedSamples open_samples_for(const lir::SavedModel& model, const std::filesystem::path& data,
                                                       ImageOptions given);

/// The integers of each sample of a batch, one tensor per input in stored order.
[[nodiscard]] std::vector<std::vector<lir::Bytes>> quantize_inputs(const lir::Program& program,
                                                                   const hir::Tensors& batch);

/// The elements of a tensor of the program, flat, without a copy.
[[nodiscard]] at::Tensor integers_of(const lir::Tensor& tensor, std::span<const std::byte> data);

/// What integers mean in the user's model: float32, int64 or bool.
[[nodiscard]] at::Tensor dequantize(const at::Tensor& integers, const Quantizer& quantizer, lir::Meaning meaning);

using NamedTensors = std::vector<std::pair<std::string, at::Tensor>>;

/// Runs all samples and joins the results on axis 0: `output0`... dequantized or, if `raw`, as integers and followed by
/// the quantized `input0`...
[[nodiscard]] NamedTensors run_samples(const lir::Program& program, const hir::Samples& samples, bool raw);

/// The same, a few samples at a time and in their order.
void run_batches(const lir::Program& program, const hir::Samples& samples, bool raw,
                 const std::function<void(const NamedTensors&)>& take);

}  // namespace itc
