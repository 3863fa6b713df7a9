#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/shape.hpp"
#include "lowering/rewrites.hpp"
#include "quant/options.hpp"
#include "quant/synthesize.hpp"

namespace itc {

enum class Format : uint8_t { Onnx, IntegerOnnx, Qonnx, C, Arrays };

/// One run of the quantizer. Each field is an option of the command line; docs/options.md describes them.
struct Settings {
  std::filesystem::path model;
  std::filesystem::path calibration_data;
  std::filesystem::path evaluation_data;
  std::vector<Shape> input_shapes;
  std::vector<quant::InputRange> input_ranges;  ///< One for all inputs, or one for each.
  quant::Options quantization;
  lowering::RewriteNames rewrites_off;
  std::set<Format> formats;  ///< Empty for the default, which is what can be written of ONNX and C.
  std::string target = "generic";
  bool channels_last_inputs = false;
  std::optional<int64_t> ram_budget;
  std::optional<int64_t> flash_budget;
  std::optional<double> max_drop;
  std::optional<double> min_sqnr;
  std::string name;                  ///< Empty for the model's stem.
  std::filesystem::path folder;      ///< Empty for NAME.quant.
  std::vector<std::string> command;  ///< Only recorded.
};

}  // namespace itc
