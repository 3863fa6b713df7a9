#include "driver/advice.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace itc {
namespace {

constexpr size_t kMostLayers = 5;
constexpr double kLeastShare = 0.01;
constexpr int kWidest = 16;

Advice with_option(std::string cause, const std::string& option, const std::string& value) {
  return {.cause = std::move(cause), .options = {option, value}, .remedy = option + " " + shell_word(value)};
}

std::optional<Advice> remedy_for(const LayerReport& layer, const Report& report) {
  const quant::Options& options = report.settings.quantization;
  const ErrorShare& error = layer.error;
  const auto wider = [&](int bits) { return fmt::format("{}={}", layer.id, bits < 8 ? 8 : kWidest); };
  if (error.weights > error.rounding + error.clipping) {
    const std::string cause = fmt::format("rounding its weights to {} bits", layer.weight_bits);
    if (!options.per_channel) return with_option(cause + " with one scale", "--granularity", "channel");
    if (options.effort == quant::Effort::Fast) return with_option(cause, "--effort", "normal");
    if (layer.weight_bits >= kWidest) return std::nullopt;
    return with_option(cause, "--layer-weight-bits", wider(layer.weight_bits));
  }
  const int bits = layer.quantizer->bits;
  const bool clips = error.clipping > error.rounding;
  const std::string cause = clips ? "clipping its output" : fmt::format("rounding its output to {} bits", bits);
  if (clips && report.calibration != Calibration::Samples)
    return Advice{.cause = cause, .remedy = "real samples (--calib)"};
  if (clips && bits >= kWidest) return Advice{.cause = cause, .remedy = "more varied samples for --calib"};
  if (bits >= kWidest) return std::nullopt;
  // This helps against clipping too, which calibration accepts only to make the steps finer.
  return with_option(cause, "--layer-act-bits", wider(bits));
}

}  // namespace

std::vector<Advice> advise(const Report& report) {
  std::vector<LayerReport> layers = report.inputs;
  layers.insert(layers.end(), report.layers.begin(), report.layers.end());
  std::ranges::stable_sort(layers, std::greater(), [](const LayerReport& layer) { return layer.error.total(); });
  std::vector<Advice> list;
  for (const LayerReport& layer : layers) {
    if (list.size() == kMostLayers || layer.error.total() < kLeastShare) break;
    if (std::optional<Advice> advice = remedy_for(layer, report)) {
      advice->layer = layer.id;
      advice->share = layer.error.total();
      list.push_back(std::move(*advice));
    }
  }
  return list;
}

}  // namespace itc
