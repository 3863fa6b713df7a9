#include <fmt/format.h>

#include "driver/choices.hpp"
#include "driver/report_json.hpp"
#include "driver/version.hpp"

namespace itc {

Json options_of(const Settings& settings) {
  const quant::Options& options = settings.quantization;
  Json json;
  const auto add_path = [&](const char* key, const std::filesystem::path& path) {
    if (!path.empty()) json[key] = absolute(path).string();
  };
  const auto add_if_set = [&](const char* key, const auto& value) {
    if (value) json[key] = *value;
  };
  add_path("model", settings.model);
  add_path("calib", settings.calibration_data);
  add_path("eval", settings.evaluation_data);
  const ImageOptions& images = settings.images;
  if (!images.resize.empty()) json["resize"] = images.resize;
  if (!images.crop.empty()) json["crop"] = images.crop;
  if (images.interpolation != Interpolation::Default)
    json["interpolation"] = name_in(kInterpolations, images.interpolation);
  if (images.white != 0) json["white"] = images.white;
  if (!images.mean.empty()) json["mean"] = images.mean;
  if (!images.deviation.empty()) json["std"] = images.deviation;
  for (const Shape& shape : settings.input_shapes) json["input-shape"].push_back(shape);
  for (const InputRange& range : settings.input_ranges) json["input-range"].push_back({range.low, range.high});

  json["weight-bits"] = options.weight_bits;
  json["act-bits"] = options.act_bits;
  json["narrow"] = options.narrow_weights;
  json["narrow-acts"] = options.narrow_acts;
  json["scale"] = name_in(kScales, options.power_of_two);
  json["granularity"] = name_in(kGranularities, options.per_channel);
  json["symmetric"] = options.symmetric;
  json["strict-bits"] = options.strict_bits;
  if (options.accumulator_bits != 0) json["acc-bits"] = options.accumulator_bits;

  json["effort"] = name_in(kEfforts, options.effort);
  json["calibrator"] = name_in(kCalibrators, options.calibrator);
  if (options.calibrator == quant::Calibrator::Percentile) json["percentile"] = options.percentile;
  for (const quant::Method method : options.left_out) json["no-method"].push_back(name_in(quant::kMethodNames, method));
  for (const std::string& rewrite : settings.rewrites_off) json["no-rewrite"].push_back(rewrite);
  add_if_set("max-drop", settings.max_drop);
  add_if_set("min-sqnr", settings.min_sqnr);

  for (const Format format : settings.formats) json["format"].push_back(name_in(kFormats, format));
  json["target"] = settings.target;
  json["input-layout"] = name_in(kInputLayouts, settings.channels_last_inputs);
  add_if_set("ram", settings.ram_budget);
  add_if_set("flash", settings.flash_budget);
  json["name"] = settings.name;

  for (const LayerRule& rule : settings.layer_rules) {
    const std::string key = name_in(kLayerOptions, rule.part).substr(std::string_view("layer-").size());
    json["layers"].push_back({{"pattern", rule.pattern}, {key, rule.bits}});
  }
  return json;
}

std::string toml_of(const Settings& settings) {
  std::string text = "# Written by itc-quant " ITC_VERSION ". Give this file to --config to repeat the run.\n";
  // JSON's strings, numbers and lists are TOML too.
  const Json options = options_of(settings);
  const auto add_table = [&](const Json& table) {
    for (const auto& [key, value] : table.items()) {
      if (key != "layers") text += fmt::format("{} = {}\n", key, text_of(value));
    }
  };
  add_table(options);
  for (const Json& rule : options.value("layers", Json::array())) {
    text += "\n[[layers]]\n";
    add_table(rule);
  }
  return text;
}

}  // namespace itc
