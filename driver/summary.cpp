#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "driver/report.hpp"

namespace itc {
namespace {

std::string decibels(double sqnr) { return std::isinf(sqnr) && sqnr > 0 ? "exact" : fmt::format("{:.1f} dB", sqnr); }

std::string count_or_blank(int64_t count) { return count == 0 ? "" : std::to_string(count); }

std::string layer_table(const Report& report) {
  size_t width = 5;
  for (const LayerReport& layer : report.layers) width = std::clamp<size_t>(layer.id.size(), width, 48);
  const bool has_cycles =
      std::ranges::any_of(report.layers, [](const LayerReport& layer) { return layer.cost.cycles > 0; });
  std::string table;
  const auto row = [&](const std::string& id, const std::string& op, const std::string& weights,
                       const std::string& output, const std::string& sqnr, const std::string& cycles) {
    table += fmt::format("{:<{}}  {:<18} {:>7} {:>7} {:>9}", id, width, op, weights, output, sqnr);
    table += has_cycles ? fmt::format(" {:>12}\n", cycles) : "\n";
  };
  row("Layer", "Operator", "Weights", "Output", "SQNR", "Est. cycles");
  const auto bits = [](int count) { return count == 0 ? "" : fmt::format("{} bit", count); };
  for (const LayerReport& layer : report.layers) {
    row(printable(layer.id), printable(layer.op), bits(layer.weight_bits),
        layer.quantizer ? bits(layer.quantizer->bits) : "float", layer.sqnr ? decibels(*layer.sqnr) : "",
        count_or_blank(layer.cost.cycles));
  }
  return table;
}

std::string calibration_line(const Report& report) {
  switch (report.calibration) {
    case Calibration::Samples: return fmt::format("{} samples", report.calibration_samples);
    case Calibration::BatchNorm: return "synthetic samples, made to match the BatchNorm statistics";
    case Calibration::InputRange: return "synthetic samples, spread over --input-range";
    case Calibration::WeightsOnly: break;
  }
  return "none, so only the weights are quantized; the C needs samples (--calib) or --input-range";
}

std::string evaluated_on(const Report& report) {
  if (!report.settings.evaluation_data.empty()) return "evaluation samples";
  return report.calibration == Calibration::Samples ? "calibration samples"
                                                    : "synthetic samples; give --eval for figures from real data";
}

}  // namespace

double Report::bits_per_weight() const {
  double bits = 0;
  double count = 0;
  for (const LayerReport& layer : layers) {
    bits += static_cast<double>(layer.weights * layer.weight_bits);
    count += static_cast<double>(layer.weights);
  }
  return count == 0 ? 0 : bits / count;
}

std::string verdict_of(const Report& report) {
  if (!report.failures.empty()) return fmt::format("Failed: {}.", fmt::join(report.failures, "; and "));
  if (!report.accuracy) return "Only the weights are quantized: the C needs samples (--calib) or --input-range.";
  const Accuracy& accuracy = *report.accuracy;
  std::string finding = fmt::format("the median output SQNR is {}", decibels(accuracy.median_sqnr));
  if (accuracy.top1) {
    finding = fmt::format("top-1 is {:.2f} %, against {:.2f} % in float,", *accuracy.top1, *accuracy.float_top1);
  } else if (accuracy.agreement) {
    finding = fmt::format("{:.2f} % of the answers agree with the float model's", *accuracy.agreement);
  }
  return fmt::format("Passed{}: {} on {} {}.", report.warnings.empty() ? "" : " with a warning", finding,
                     accuracy.samples, evaluated_on(report));
}

std::string summary_of(const Report& report) {
  std::string text = layer_table(report) + "\n";
  const auto line = [&](std::string_view title, const std::string& value) {
    text += fmt::format("{:<12} {}\n", title, printable(value));
  };
  line("Calibration", calibration_line(report));
  if (report.bits_per_weight() > 0)
    line("Weights", fmt::format("{:.2f} bits each on average", report.bits_per_weight()));
  if (const std::optional<Accuracy>& accuracy = report.accuracy) {
    line("Measured on", fmt::format("{} {}", accuracy->samples, evaluated_on(report)));
    line("Output SQNR",
         fmt::format("{} (median {})", fmt::join(accuracy->output_sqnr | std::views::transform(decibels), ", "),
                     decibels(accuracy->median_sqnr)));
    if (accuracy->top1) line("Top-1", fmt::format("{:.2f} % (float {:.2f} %)", *accuracy->top1, *accuracy->float_top1));
    if (accuracy->agreement) line("Agreement", fmt::format("{:.2f} % with the float model", *accuracy->agreement));
  }
  if (const std::optional<c::Cost>& cost = report.cost) {
    line("RAM", fmt::format("{} bytes of arena and about {} of stack", cost->arena_bytes, cost->stack_bytes));
    line("Flash", fmt::format("about {} bytes", cost->flash_bytes));
    int64_t cycles = 0;
    for (const c::NodeCost& node : cost->nodes) cycles += node.cycles;
    if (cycles > 0) line("Cycles", fmt::format("about {} on {} (an estimate)", cycles, report.settings.target));
  }
  for (const std::string& note : report.notes) line("Note", note);
  for (const std::string& warning : report.warnings) line("Warning", warning);
  if (!report.advice.empty()) {
    const Advice& worst = report.advice.front();
    line("Worst layer",
         fmt::format("{}, with {:.0f} % of the error; try {}", worst.layer, 100 * worst.share, worst.remedy));
  }
  const std::string folder = report.settings.folder.string();
  line("Wrote", fmt::format("{}: {}", folder, fmt::join(report.files, ", ")));
  if (report.failures.empty() && report.settings.formats.contains(Format::C)) {
    line("Check the C", "itc-quant verify " + shell_word(folder));
  }
  return text;
}

}  // namespace itc
