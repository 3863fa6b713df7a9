#include <nlohmann/json.hpp>

#include "driver/report.hpp"
#include "driver/version.hpp"

namespace itc {
namespace {

using Json = nlohmann::ordered_json;

/// JSON has no infinity, so an exact result stands as this many dB.
double finite(double sqnr) { return std::clamp(sqnr, -999.0, 999.0); }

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

Json json_of(const LayerReport& layer) {
  const auto unless_zero = [](int bits) { return bits == 0 ? Json() : Json(bits); };
  const std::optional<Quantizer>& output = layer.quantizer;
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
          {"weights", layer.weights},
          {"macs", layer.macs},
          {"estimated_cycles", layer.cost.cycles},
          {"flash_bytes", layer.cost.flash_bytes},
          {"live_ram_bytes", layer.cost.live_ram_bytes}};
}

}  // namespace

std::string json_of(const Report& report) {
  constexpr std::array kCalibrations{"samples", "batch-norm", "input-range", "weights-only"};
  const Settings& settings = report.settings;
  Json layers = Json::array();
  for (const LayerReport& layer : report.layers) layers.push_back(json_of(layer));
  const std::optional<c::Cost>& cost = report.cost;
  const Json json{
      {"tool", "itc-quant " ITC_VERSION},
      {"name", settings.name},
      {"model", settings.model.string()},
      {"command", settings.command},
      {"target", settings.target},
      {"failures", report.failures},
      {"notes", report.notes},
      {"calibration", kCalibrations[static_cast<size_t>(report.calibration)]},
      {"calibration_samples", report.calibration_samples},
      {"accuracy", report.accuracy ? json_of(*report.accuracy) : Json()},
      {"bits_per_weight", report.bits_per_weight()},
      {"arena_bytes", cost ? Json(cost->arena_bytes) : Json()},
      {"stack_bytes", cost ? Json(cost->stack_bytes) : Json()},
      {"flash_bytes", cost ? Json(cost->flash_bytes) : Json()},
      {"rewrites", report.rewrites},
      {"layers", layers},
      {"files", report.files},
  };
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace itc
