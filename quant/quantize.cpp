#include "quant/quantize.hpp"

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "ir/hir/batches.hpp"
#include "quant/activations/calibrate.hpp"
#include "quant/activations/outliers.hpp"
#include "quant/equalization/equalize.hpp"
#include "quant/equalization/powers_of_two.hpp"
#include "quant/fidelity.hpp"
#include "quant/tuning/tune.hpp"
#include "quant/tuning/variations.hpp"
#include "quant/weights/fit.hpp"
#include "quant/widths.hpp"

namespace itc::quant {
namespace {

/// Samples to fit weights on, and others to choose between the results.
struct Split {
  hir::Samples fitting;
  hir::Samples held_aside;
};

/// Holds every eighth sample aside, up to what is affordable. With too few for that, all serve both ends.
Split split(const hir::Graph& graph, const hir::Samples& samples) {
  constexpr int64_t kPeriod = 8;
  if (samples.count < 2 * kPeriod) return {samples, samples};
  std::vector<int64_t> fitting;
  std::vector<int64_t> held;
  for (int64_t i = 0; i < samples.count; ++i) (i % kPeriod == kPeriod / 2 ? held : fitting).push_back(i);
  return {hir::pick(samples, std::move(fitting)),
          hir::affordable(graph, hir::pick(samples, std::move(held)), 6e10, 8, 64)};
}

void note_widened(std::vector<std::string> names, const Options& options, std::vector<std::string>& notes) {
  if (names.empty()) return;
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  notes.push_back(fmt::format("Widened to 16 bits, because {} would ruin them (--strict-bits forbids it): {}.",
                              options.act_bits, fmt::join(names, ", ")));
}

void note_kept_widths(const Options& options, bool has_activations, std::vector<std::string>& notes) {
  if (options.strict_bits) return;
  if (has_activations && options.act_bits < 8) {
    notes.push_back(
        fmt::format("The first and last layers and any residual stream keep 8 bits; inner layers read {} "
                    "(--strict-bits forbids it).",
                    options.act_bits));
  } else if (options.weight_bits < 8) {
    notes.emplace_back("The first and last layers keep 8-bit weights (--strict-bits forbids it).");
  }
}

}  // namespace

Quantized quantize(const hir::Graph& graph, const hir::Samples& given, const Options& options) {
  std::vector<std::string> notes;
  note_kept_widths(options, true, notes);
  const hir::Samples samples = options.calibrator == Calibrator::MinMax ? given : without_outliers(graph, given, notes);
  hir::Graph planned = graph;
  const std::vector<Group> groups = plan_activations(planned, options);
  const Split parts = split(planned, samples);
  const Fidelity fidelity(planned, parts.held_aside);

  const auto calibrated = [&](const hir::Graph& reference, const Statistics& statistics, const Options& with) {
    Quantized result{reference, reference, notes};
    note_widened(calibrate(result.graph, groups, statistics, parts.fitting, fidelity, with), with, result.notes);
    return result;
  };

  const bool equalizes = options.uses(Method::Equalization);
  const ChannelFlow flow = equalizes ? trace_channels(planned) : ChannelFlow{};
  const std::map<hir::ValueId, int64_t> axes =
      equalizes ? channel_axes(planned, flow) : std::map<hir::ValueId, int64_t>{};
  const Statistics plain = observe(planned, samples, sources_of(groups), axes);

  const auto at_fast_effort = [&] {
    Options fast = options;
    fast.effort = Effort::Fast;
    Quantized result = calibrated(planned, plain, fast);
    round_to_nearest(result.graph, fast);
    return result;
  };
  if (options.effort == Effort::Fast) return at_fast_effort();

  hir::Graph equalized = planned;
  if (!axes.empty()) equalize(equalized, flow, plain, options);
  const auto observed = [&] { return axes.empty() ? plain : observe(equalized, samples, sources_of(groups)); };
  if (options.power_of_two && !axes.empty()) {
    align_to_powers_of_two(equalized, flow,
                           ideal_scales(equalized, groups, observed(), parts.fitting, fidelity, options));
  }
  Quantized best = calibrated(equalized, observed(), options);
  fit_weights(best.graph, best.reference, parts.fitting, options);
  const auto keep_if_better = [&](Quantized candidate, const Fidelity& judge) {
    if (judge.distance(candidate.graph) < judge.distance(best.graph)) best = std::move(candidate);
  };
  keep_if_better(at_fast_effort(), fidelity);
  // Tuning would move weights past the accumulator's limit.
  if (options.effort != Effort::Best || options.accumulator_bits != 0) return best;

  // Tuning gains less than the chance in a few dozen samples, which varied copies of them average out.
  constexpr int kCopies = 7;
  const Fidelity closer(planned, with_variations(parts.held_aside, kCopies));
  keep_if_better(tune_model(best, groups, parts.fitting, fidelity, options), closer);
  return best;
}

Quantized quantize_weights(const hir::Graph& graph, const Options& options) {
  Quantized result{graph, graph};
  note_kept_widths(options, false, result.notes);
  round_to_nearest(result.graph, options);
  return result;
}

}  // namespace itc::quant
