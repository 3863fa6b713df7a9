#include "driver/report_json.hpp"

#include <algorithm>

#include "driver/version.hpp"

namespace itc {
namespace {

/// JSON has no infinity, so an exact result stands as this many dB.
double finite(double sqnr) { return std::clamp(sqnr, -999.0, 999.0); }

Json json_of(const LayerReport& layer) {
  const auto unless_zero = [](int bits) { return bits == 0 ? Json() : Json(bits); };
  const std::optional<Quantizer>& output = layer.quantizer;
  const std::optional<SeenRange>& seen = layer.seen;
  return {{"id", layer.id},
          {"op", layer.op},
          {"reads", layer.reads},
          {"shape", layer.shape},
          {"input_bits", unless_zero(layer.input_bits)},
          {"weight_bits", unless_zero(layer.weight_bits)},
          {"output_bits", output ? Json(output->bits) : Json()},
          {"scale", output ? Json(output->scale) : Json()},
          {"zero_point", output ? Json(output->zero_point) : Json()},
          {"sqnr_db", layer.sqnr ? Json(finite(*layer.sqnr)) : Json()},
          {"range", output ? Json{output->dequantize(output->min), output->dequantize(output->max)} : Json()},
          {"seen_range", seen ? Json{seen->low, seen->high} : Json()},
          {"clipped", seen ? Json(seen->clipped) : Json()},
          {"error_share",
           {{"rounding", layer.error.rounding}, {"clipping", layer.error.clipping}, {"weights", layer.error.weights}}},
          {"weights", layer.weights},
          {"macs", layer.macs},
          {"estimated_cycles", layer.cost.cycles},
          {"flash_bytes", layer.cost.flash_bytes},
          {"live_ram_bytes", layer.cost.live_ram_bytes}};
}

Json json_of(const Advice& advice) {
  return {{"layer", advice.layer},
          {"share", advice.share},
          {"cause", advice.cause},
          {"options", advice.options},
          {"remedy", advice.remedy}};
}

Json json_of(const c::Block& block) {
  return {{"name", block.name},           {"offset", block.offset},
          {"bytes", block.bytes},         {"first_step", block.first_step},
          {"last_step", block.last_step}, {"is_scratch", block.is_scratch}};
}

template <class Item>
Json list_of(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(json_of(item));
  return list;
}

}  // namespace

Json json_of(const Accuracy& accuracy) {
  Json outputs = Json::array();
  for (const double sqnr : accuracy.output_sqnr) outputs.push_back(finite(sqnr));
  return {{"samples", accuracy.samples},
          {"output_sqnr_db", outputs},
          {"median_sqnr_db", finite(accuracy.median_sqnr)},
          {"agreement", accuracy.agreement},
          {"estimated_drop", accuracy.estimated_drop},
          {"float_top1", accuracy.float_top1},
          {"top1", accuracy.top1}};
}

std::string json_of(const Report& report) {
  constexpr std::array kCalibrations{"samples", "batch-norm", "input-range", "weights-only"};
  const Settings& settings = report.settings;
  const std::optional<c::Cost>& cost = report.cost;
  const Json json{
      {"tool", "itc-quant " ITC_VERSION},
      {"name", settings.name},
      {"verdict", verdict_of(report)},
      {"model", absolute(settings.model).string()},
      {"command", settings.command},
      {"settings", options_of(settings)},
      {"sha256", report.sha256},
      {"target", settings.target},
      {"failures", report.failures},
      {"warnings", report.warnings},
      {"notes", report.notes},
      {"calibration", kCalibrations[static_cast<size_t>(report.calibration)]},
      {"calibration_samples", report.calibration_samples},
      {"accuracy", report.accuracy ? json_of(*report.accuracy) : Json()},
      {"bits_per_weight", report.bits_per_weight()},
      {"arena_bytes", cost ? Json(cost->arena_bytes) : Json()},
      {"stack_bytes", cost ? Json(cost->stack_bytes) : Json()},
      {"flash_bytes", cost ? Json(cost->flash_bytes) : Json()},
      {"rewrites", report.rewrites},
      {"advice", list_of(report.advice)},
      {"inputs", list_of(report.inputs)},
      {"layers", list_of(report.layers)},
      {"memory", cost ? Json{{"steps", cost->steps}, {"blocks", list_of(cost->blocks)}} : Json()},
      {"files", report.files},
  };
  return text_of(json, 2) + "\n";
}

}  // namespace itc
