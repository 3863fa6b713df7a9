#include "driver/budgets.hpp"

#include <ATen/ATen.h>

#include <algorithm>

#include "driver/accuracy.hpp"
#include "ir/error.hpp"
#include "ir/hir/batches.hpp"
#include "quant/width_ladder.hpp"

namespace itc {
namespace {

bool fits_flash(const Candidate& model, const Settings& settings) {
  return !settings.flash_budget || model.source->cost.flash_bytes <= *settings.flash_budget;
}

/// The layer whose node is largest in one respect.
const std::string& largest_layer(const Candidate& model, int64_t c::NodeCost::* respect) {
  static const std::string kNone = "none";
  const std::vector<c::NodeCost>& nodes = model.source->cost.nodes;
  return nodes.empty() ? kNone
                       : model.program().nodes[std::ranges::max_element(nodes, {}, respect) - nodes.begin()].layer;
}

void check_memory(const Candidate& model, Report& report) {
  const Settings& settings = report.settings;
  if (!model.source) return;
  const c::Cost& cost = model.source->cost;
  if (const int64_t ram = cost.arena_bytes + cost.stack_bytes; settings.ram_budget && ram > *settings.ram_budget) {
    report.failures.push_back(
        fmt::format("the model does not fit --ram {}: the smallest reached is {} bytes, set by layer {}. "
                    "Allow more RAM, or make that layer's tensors smaller",
                    *settings.ram_budget, ram, largest_layer(model, &c::NodeCost::live_ram_bytes)));
  }
  if (!fits_flash(model, settings)) {
    report.failures.push_back(
        fmt::format("the model does not fit --flash {}: the smallest reached is {} bytes, and layer {} "
                    "takes the most. Allow more flash, or use a smaller model",
                    *settings.flash_budget, cost.flash_bytes, largest_layer(model, &c::NodeCost::flash_bytes)));
  }
}

/// A width that the target stores like the next wider one would cost accuracy and save no flash.
std::vector<int> widths_to_try(const Settings& settings) {
  if (settings.max_drop) return {2, 3, 4, 5, 6, 7, 8, 10, 12};
  return c::stored_weight_bits(settings.target);
}

/// Builds the models on a ladder of weight widths. The search itself never tunes, as that takes minutes a rung.
class Search {
 public:
  Search(const hir::Graph& graph, const hir::Samples& samples, const Settings& settings)
      : graph_(graph),
        samples_(samples),
        settings_(settings),
        ladder_(quant::width_ladder(graph, samples, widths_to_try(settings), settings.quantization)) {}

  [[nodiscard]] int rungs() const { return static_cast<int>(ladder_.size()); }

  [[nodiscard]] Candidate build(int rung, quant::Effort most) const {
    Settings settings = settings_;
    settings.quantization.layer_weight_bits = ladder_[rung];
    settings.quantization.effort = std::min(settings.quantization.effort, most);
    return build_candidate(graph_, samples_, settings);
  }

  /// Halves the rungs between one that passes and one that does not, and returns the last that passed, if any did.
  template <class Passes>
  std::optional<Candidate> bisect(int& good, int bad, const Passes& passes) const {
    std::optional<Candidate> kept;
    while (std::abs(bad - good) > 1) {
      const int middle = (good + bad) / 2;
      Candidate model = build(middle, quant::Effort::Normal);
      const bool passed = passes(model);
      (passed ? good : bad) = middle;
      if (passed) kept = std::move(model);
    }
    return kept;
  }

 private:
  const hir::Graph& graph_;
  const hir::Samples& samples_;
  const Settings& settings_;
  std::vector<quant::LayerBits> ladder_;
};

/// Points of top-1 that a model loses on the calibration samples.
double drop_of(const Candidate& model, const hir::Graph& graph, const hir::Samples& samples) {
  const std::optional<double> drop =
      measure_accuracy(graph, model.program(), hir::affordable(graph, samples, 5e11, 32, 4096)).drop();
  if (!drop)
    throw UserError(
        "--max-drop needs a classifier, whose first output is [batch, classes]; use --flash or --weight-bits");
  return *drop;
}

}  // namespace

Candidate build_within_budgets(const hir::Graph& graph, const hir::Samples& samples, Report& report) {
  const Settings& settings = report.settings;
  Candidate model = build_candidate(graph, samples, settings);
  const auto is_accurate = [&](const Candidate& other) {
    return !settings.max_drop || drop_of(other, graph, samples) <= *settings.max_drop;
  };
  const auto fits = [&](const Candidate& other) { return fits_flash(other, settings); };

  if (!fits(model) || (settings.max_drop && is_accurate(model))) {
    const Search search(graph, samples, settings);
    int rung = 0;
    std::optional<Candidate> found;
    if (settings.max_drop) found = search.bisect(rung, search.rungs(), is_accurate);
    if (!fits(found ? *found : model)) {
      const int too_large = std::exchange(rung, search.rungs() - 1);
      found = search.build(rung, quant::Effort::Normal);
      if (fits(*found)) {
        if (std::optional<Candidate> wider = search.bisect(rung, too_large, fits)) found = std::move(wider);
        report.notes.emplace_back("To fit --flash, the layers that mind it least have narrower weights.");
      }
    }
    if (found) model = std::move(*found);
    if (rung > 0 && settings.quantization.effort == quant::Effort::Best && fits(model)) {
      if (Candidate tuned = search.build(rung, quant::Effort::Best); fits(tuned) && is_accurate(tuned))
        model = std::move(tuned);
    }
  }

  if (settings.max_drop) {
    const double drop = drop_of(model, graph, samples);
    const std::string finding = fmt::format("{} {:.2f} points of top-1 on the calibration samples",
                                            samples.labels.defined() ? "loses" : "loses an estimated", drop);
    if (drop <= *settings.max_drop) {
      report.notes.push_back(fmt::format("The smallest model found within --max-drop {}.", finding));
    } else {
      report.failures.push_back(fmt::format("the model {}, over --max-drop {:g}. Allow more bits or more --effort",
                                            finding, *settings.max_drop));
    }
  }
  check_memory(model, report);
  return model;
}

}  // namespace itc
