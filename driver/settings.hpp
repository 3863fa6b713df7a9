#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ir/image_options.hpp"
#include "ir/input_range.hpp"
#include "ir/shape.hpp"
#include "quant/options.hpp"

namespace itc {

enum class Format : uint8_t { Onnx, IntegerOnnx, Qonnx, C, Arrays };

/// A width for the layers whose module path or id matches a shell pattern, and for those inside such a module.
struct LayerRule {
  enum class Part : uint8_t { Both, Weights, Output };
  std::string pattern;
  int bits = 8;
  Part part = Part::Both;
};

/// One run of the quantizer. Each field is an option of the command line; docs/options.md describes them.
struct Settings {
  std::filesystem::path model;
  std::filesystem::path calibration_data;
  std::filesystem::path evaluation_data;
  ImageOptions images;
  std::vector<Shape> input_shapes;
  std::vector<InputRange> input_ranges;  ///< One for all inputs, or one for each.
  quant::Options quantization;
  std::vector<LayerRule> layer_rules;  ///< The last that matches wins.
  std::set<std::string, std::less<>> rewrites_off;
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

/// Fills in what is left empty, apart from the formats. Throws UserError for settings that cannot work.
[[nodiscard]] Settings with_defaults(Settings settings);

/// A file for --config that repeats the run.
[[nodiscard]] std::string toml_of(const Settings& settings);

}  // namespace itc
