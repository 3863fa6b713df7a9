#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

#include "export/onnx/builder.hpp"

namespace itc::onnx_export {

/// The one operator from outside the standard: QONNX's quantizer.
inline constexpr std::string_view kQonnxQuant = "Quant";

/// A protobuf holds under 2 GiB, of which the nodes get 64 MiB.
inline constexpr int64_t kInlineDataLimit = (int64_t{1} << 31) - (1 << 26);

/// Writes the model and has ONNX check it. If the constants exceed the limit, the large ones go to `file` + ".data".
void save(const Model& model, const std::filesystem::path& file, int64_t inline_data_limit = kInlineDataLimit);

}  // namespace itc::onnx_export
