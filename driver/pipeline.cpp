#include "driver/pipeline.hpp"

#include <ATen/ATen.h>
#include <ATen/Parallel.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "driver/accuracy.hpp"
#include "driver/budgets.hpp"
#include "driver/diagnosis.hpp"
#include "driver/layer_reports.hpp"
#include "driver/layer_rules.hpp"
#include "driver/preprocessing_check.hpp"
#include "driver/write_files.hpp"
#include "frontend/import.hpp"
#include "frontend/sample_files.hpp"
#include "ir/error.hpp"
#include "ir/hir/batches.hpp"
#include "lowering/rewrites.hpp"
#include "quant/synthesize.hpp"

namespace itc {
namespace {

std::optional<hir::Samples> open_if_given(const std::filesystem::path& data, const hir::Graph& graph, Report& report) {
  if (data.empty()) return std::nullopt;
  std::vector<frontend::InputSpec> specs;
  specs.reserve(graph.inputs.size());
  for (const hir::Input& input : graph.inputs)
    specs.push_back({input.name, graph[input.value].type, graph[input.value].shape});
  frontend::OpenedSamples samples = frontend::open_samples(data, specs, report.settings.images, report.column_names);
  if (report.column_names.empty()) report.column_names = samples.column_names;
  std::vector<std::string> notes = samples.notes;
  if (!samples.are_images && report.settings.images != ImageOptions())
    notes.push_back(frontend::note_on_no_images(data));
  if (const auto warning = check_preprocessing(graph, samples)) {
    const std::string text = fmt::format("{}: {}", data.string(), *warning);
    if (std::ranges::count(report.warnings, text) == 0) report.warnings.push_back(text);
  }
  for (const std::string& note : notes) {
    if (std::ranges::count(report.notes, note) == 0) report.notes.push_back(note);
  }
  return samples;
}

/// Synthetic samples, if the model or the settings allow.
std::optional<hir::Samples> find_calibration(const hir::Graph& imported, Report& report) {
  const Settings& settings = report.settings;
  std::vector<InputRange> ranges = settings.input_ranges;
  if (ranges.size() == 1) ranges.resize(imported.inputs.size(), settings.input_ranges[0]);
  if (!ranges.empty() && ranges.size() != imported.inputs.size()) {
    throw UserError("{} has {} inputs and --input-range is given {} times; give it once, or once for each",
                    settings.model.string(), imported.inputs.size(), ranges.size());
  }
  report.settings.quantization.synthetic_samples = true;
  report.settings.quantization.input_ranges = ranges;
  report.calibration = Calibration::BatchNorm;
  if (std::optional<hir::Samples> samples = quant::samples_from_batch_norm(imported, ranges)) return samples;
  report.calibration = ranges.empty() ? Calibration::WeightsOnly : Calibration::InputRange;
  return ranges.empty() ? std::nullopt : std::optional(quant::samples_from_ranges(imported, ranges));
}

void quantize_weights_only(const hir::Graph& graph, Report& report) {
  Settings& settings = report.settings;
  if (settings.formats.contains(Format::C) || settings.formats.contains(Format::IntegerOnnx) || settings.ram_budget ||
      settings.flash_budget || settings.max_drop || settings.quantization.accumulator_bits != 0) {
    throw UserError(
        "{}: C, integer ONNX and budgets need samples, and the model has no BatchNorm to make them from; "
        "give --calib or --input-range",
        settings.model.string());
  }
  if (settings.formats.empty()) settings.formats = {Format::Onnx, Format::Arrays};
  if (!settings.evaluation_data.empty()) report.notes.emplace_back("There is no integer model for --eval to measure.");
  const Candidate weights_only{.quantized = quant::quantize_weights(graph, settings.quantization)};
  std::ranges::copy(weights_only.quantized.notes, std::back_inserter(report.notes));
  report.layers = report_layers(weights_only.quantized.graph, {});
  write_files(weights_only, nullptr, report);
}

void check_quality(Report& report) {
  if (report.accuracy->median_sqnr >= *report.settings.min_sqnr) return;
  report.failures.push_back(fmt::format(
      "the output SQNR is {:.1f} dB, under --min-sqnr {:g}. The layers that lose most are {}. Check that the samples "
      "are preprocessed as in training, or allow more bits or more --effort",
      report.accuracy->median_sqnr, *report.settings.min_sqnr, blame(report.layers)));
}

}  // namespace

Report quantize_model(Settings given) {
  Report report{.settings = with_defaults(std::move(given))};
  Settings& settings = report.settings;
  at::set_num_threads(1);  // Sums that LibTorch splits over threads would depend on their number.
  check_files(settings);

  const std::filesystem::path& any_samples =
      settings.calibration_data.empty() ? settings.evaluation_data : settings.calibration_data;
  hir::Graph graph = frontend::import_model(settings.model, {settings.input_shapes, any_samples, settings.images});
  std::optional<hir::Samples> calibration = open_if_given(settings.calibration_data, graph, report);
  const std::optional<hir::Samples> evaluation = open_if_given(settings.evaluation_data, graph, report);
  if (!calibration) calibration = find_calibration(graph, report);
  report.rewrites = lowering::apply_rewrites(graph, settings.rewrites_off);
  apply_layer_rules(graph, settings);
  if (!calibration) {
    quantize_weights_only(graph, report);
    return report;
  }
  report.calibration_samples = calibration->count;
  if (settings.formats.empty()) settings.formats = {Format::Onnx, Format::C};

  const Candidate model = build_within_budgets(graph, *calibration, report);
  std::ranges::copy(model.quantized.notes, std::back_inserter(report.notes));
  if (model.pruned)
    report.rewrites[std::string(lowering::kConstantChannels)] = static_cast<int>(model.pruned->channels);

  const hir::Samples judged = evaluation ? *evaluation : hir::affordable(graph, *calibration, 2e10, 8, 256);
  report.accuracy = measure_accuracy(graph, model.program(), judged);
  const hir::Samples few = hir::affordable(graph, judged, 4e9, 2, 16);
  report.layers = report_layers(model.quantized.graph, measure_values(model.quantized.reference, model.lowered, few));
  report.inputs = report_inputs(model.quantized.graph);
  diagnose(model.quantized, few, report);
  note_unmet_rules(report);
  if (model.source) {
    report.cost = model.source->cost;
    add_costs(report.layers, model.program(), *report.cost);
  }
  check_quality(report);
  write_files(model, &*calibration, report);
  return report;
}

}  // namespace itc
