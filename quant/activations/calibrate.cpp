#include "quant/activations/calibrate.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>

#include "ir/hir/batches.hpp"
#include "ir/parallel.hpp"
#include "quant/activations/accumulator.hpp"
#include "quant/activations/ranges.hpp"
#include "quant/activations/sensitivity.hpp"
#include "quant/activations/shared_scales.hpp"
#include "quant/activations/widening.hpp"

namespace itc::quant {
namespace {

constexpr int kWideBits = 16;

/// The part of a range outside which a formula is flat, as far as 16 bits can tell.
Interval where_it_varies(const hir::Formula& formula, Interval range) {
  constexpr int64_t kPoints = 4096;
  const at::Tensor x = at::linspace(range.low, range.high, kPoints, at::kDouble);
  const at::Tensor y = hir::compute(formula, x);
  if (!y.isfinite().all().item<bool>()) return RangeLimits{}.useful;
  const at::Tensor tolerance = (y.max() - y.min()) / 65536;
  const at::Tensor rises = ((y - y[0]).abs() > tolerance).nonzero();
  const at::Tensor falls = ((y - y[-1]).abs() > tolerance).nonzero();
  Interval useful = RangeLimits{}.useful;
  if (rises.numel() == 0 || falls.numel() == 0) return useful;
  // A short flat stretch may be a turning point, beyond which unseen values would matter again.
  const int64_t first = rises[0].item<int64_t>() - 1;
  const int64_t last = falls[-1].item<int64_t>() + 1;
  if (first > kPoints / 16) useful.low = std::min(x[first].item<double>(), 0.0);
  if (last < kPoints - kPoints / 16) useful.high = std::max(x[last].item<double>(), 0.0);
  return useful;
}

RangeLimits limits_of(const hir::Graph& graph, const hir::Edges& edges, const Group& group, const RangeStatistics& seen,
                      const Options& options) {
  RangeLimits limits{.is_constant = graph[group.source].is_constant()};
  const auto require = [&](double value) {
    if (std::isfinite(value))
      limits.required = {std::min(limits.required.low, value), std::max(limits.required.high, value)};
  };
  for (const hir::ValueId id : group.members) {
    for (const int reader : edges.readers[id]) {
      if (const auto* pad = graph.nodes[reader].as<hir::Pad>()) require(pad->value);
      if (const auto* conv = graph.nodes[reader].as<hir::Conv>(); conv != nullptr && conv->pad_value.defined()) {
        require(conv->pad_value.min().item<double>());
        require(conv->pad_value.max().item<double>());
      }
    }
  }
  const auto input = std::ranges::find(graph.inputs, group.source, &hir::Input::value);
  if (input != graph.inputs.end() && !options.input_ranges.empty()) {
    const InputRange& range = options.input_ranges[input - graph.inputs.begin()];
    require(range.low);
    require(range.high);
    limits.useful = limits.required;
    return limits;
  }
  Interval wanted;
  const auto is_output = [&](hir::ValueId id) { return edges.is_output[id]; };
  if (options.synthetic_samples && (input != graph.inputs.end() || std::ranges::any_of(group.members, is_output))) {
    // Real inputs have rarer extremes than synthetic ones, and a model is surer of them.
    const double room = (seen.max - seen.min) * 0.25;
    wanted = {seen.min < 0 ? seen.min - room : 0, seen.max > 0 ? seen.max + room : 0};
  }
  if (const std::optional<int> reader = edges.only_reader(group.source)) {
    if (const auto* unary = graph.nodes[*reader].as<hir::Unary>()) {
      limits.useful = where_it_varies(unary->formula, {seen.min, seen.max});
    }
  }
  if (const std::optional<int> position = edges.writer[group.source]) {
    const hir::Node& writer = graph.nodes[*position];
    const hir::Clamp clamp = writer.as<hir::Softmax>() != nullptr ? hir::Clamp{0, 1} : writer.clamp;
    limits.useful.low = std::max<double>(limits.useful.low, std::min(clamp.low, 0.0F));
    limits.useful.high = std::min<double>(limits.useful.high, std::max(clamp.high, 0.0F));
  }
  require(std::max(wanted.low, limits.useful.low));
  require(std::min(wanted.high, limits.useful.high));
  return limits;
}

/// Integers and booleans are exact. Inputs of a short integer type keep its size, and so does data that only moves.
void assign_exact_quantizers(hir::Graph& graph) {
  for (hir::Value& value : graph.values) {
    if (value.type != at::kFloat)
      value.quantizer = value.type == at::kBool ? Quantizer::booleans() : Quantizer::integers();
  }
  for (const hir::Input& input : graph.inputs) {
    const at::ScalarType type = input.declared_type;
    if (type != at::kByte && type != at::kChar && type != at::kShort) continue;
    const int bits = type == at::kShort ? 16 : 8;
    const int32_t half = 1 << (bits - 1);
    graph[input.value].quantizer = {
        .zero_point = type == at::kByte ? -half : 0, .min = -half, .max = half - 1, .bits = bits};
  }
  for (const hir::Node& node : graph.nodes) {
    if (graph[node.outputs[0]].type == at::kLong && hir::only_moves_data(node.op) && node.as<hir::Pad>() == nullptr) {
      graph[node.outputs[0]].quantizer = graph[node.inputs[0]].quantizer;
    }
  }
}

/// What the node divides its sums by, or 0 if it takes no mean.
double terms_of_mean(const hir::Graph& graph, const hir::Node& node) {
  if (const auto* pool = node.as<hir::Pool>()) return pool->kind == hir::Pool::Kind::Average ? pool->divisor : 0;
  const auto* reduce = node.as<hir::Reduce>();
  if (reduce == nullptr || reduce->kind != hir::Reduce::Kind::Mean) return 0;
  return static_cast<double>(element_count(graph[node.inputs[0]].shape)) /
         static_cast<double>(element_count(graph[node.outputs[0]].shape));
}

class Calibration {
 public:
  Calibration(hir::Graph& graph, const std::vector<Group>& groups, const Statistics& statistics, const Options& options)
      : graph_(graph), groups_(groups), statistics_(statistics), options_(options) {
    const hir::Edges edges(graph);
    for (const Group& group : groups) {
      limits_.push_back(group.fixed ? RangeLimits{}
                                    : limits_of(graph, edges, group, statistics.ranges.at(group.source), options));
    }
  }

  void choose(size_t index, int bits, const Sensitivities* sensitivities) {
    const Group& group = groups_[index];
    const Quantizer quantizer =
        group.fixed ? *group.fixed
                    : choose_quantizer(statistics_.ranges.at(group.source),
                                       sensitivities != nullptr ? &sensitivities->at(group.source) : nullptr,
                                       limits_[index], bits, options_);
    for (const hir::ValueId id : group.members) graph_[id].quantizer = quantizer;
  }

  void choose_all(const Sensitivities* sensitivities) {
    parallel_for(std::ssize(groups_), [&](int64_t index) { choose(index, groups_[index].bits, sensitivities); });
  }

  void share_scales(const Sensitivities& sensitivities) {
    const auto at_scale = [&](size_t index, float scale) {
      const hir::ValueId id = groups_[index].source;
      Quantizer scaled = *graph_[id].quantizer;
      scaled.scale = scale;
      return quantizer_at_scale(statistics_.ranges.at(id), sensitivities.at(id), limits_[index], scaled, options_);
    };
    share_scales_of_sums(graph_, groups_, at_scale, options_);
  }

  /// A mean of n integers moves in n-ths of their step. One that cancels, as that of a normalized row does, would get
  /// steps as fine as float32's noise, which ONNX Runtime refuses.
  void limit_steps_of_means() {
    for (const hir::Node& node : graph_.nodes) {
      const double terms = terms_of_mean(graph_, node);
      if (terms == 0) continue;
      const auto group = std::ranges::find(groups_, node.outputs[0], &Group::source);
      if (group == groups_.end() || group->fixed) continue;
      const float finest = std::ldexp(graph_[node.inputs[0]].quantizer->scale, -std::ilogb(terms) - 5);
      for (const hir::ValueId id : group->members)
        graph_[id].quantizer->scale = std::max(graph_[id].quantizer->scale, finest);
    }
  }

  [[nodiscard]] double cost(size_t index, const Sensitivities& sensitivities) const {
    const hir::ValueId id = groups_[index].source;
    return expected_cost(*graph_[id].quantizer, statistics_.ranges.at(id), sensitivities.at(id), limits_[index]);
  }

  [[nodiscard]] std::vector<Narrow> narrow_groups(const Sensitivities& sensitivities) const {
    std::vector<Narrow> found;
    for (size_t index = 0; index < groups_.size(); ++index) {
      if (!groups_[index].may_widen) continue;
      const hir::ValueId id = groups_[index].source;
      const double typical = statistics_.ranges.at(id).histogram.median_magnitude();
      found.push_back({index, cost(index, sensitivities), typical / graph_[id].quantizer->scale});
    }
    return found;
  }

 private:
  hir::Graph& graph_;
  const std::vector<Group>& groups_;
  const Statistics& statistics_;
  const Options& options_;
  std::vector<RangeLimits> limits_;
};

}  // namespace

std::set<hir::ValueId> sources_of(const std::vector<Group>& groups) {
  std::set<hir::ValueId> sources;
  for (const Group& group : groups) {
    if (!group.fixed) sources.insert(group.source);
  }
  return sources;
}

std::vector<std::string> calibrate(hir::Graph& graph, const std::vector<Group>& groups, const Statistics& statistics,
                                   const hir::Samples& samples, const Fidelity& fidelity, const Options& options) {
  std::optional<Sensitivities> sensitivities;
  const auto measure = [&] { sensitivities = measure_sensitivity(graph, samples, fidelity, statistics, options); };
  const bool by_output_error = options.uses(Method::OutputRanges) && options.calibrator == Calibrator::Automatic;
  if (by_output_error) measure();

  assign_exact_quantizers(graph);
  Calibration calibration(graph, groups, statistics, options);
  calibration.choose_all(by_output_error ? &*sensitivities : nullptr);
  const bool shares_scales = by_output_error && options.uses(Method::SharedScales);
  if (shares_scales) calibration.share_scales(*sensitivities);

  const auto meet_limits = [&] {
    calibration.limit_steps_of_means();
    fit_products_to_accumulator(graph, groups, options);
  };
  meet_limits();

  std::vector<std::string> widened;
  if (std::ranges::none_of(groups, &Group::may_widen)) return widened;
  const double distance = fidelity.distance(graph);
  if (!is_ruined(distance)) return widened;
  if (!sensitivities) measure();
  if (shares_scales) {
    // One tensor of a sum cannot be widened to any effect while the others share its scale.
    calibration.choose_all(&*sensitivities);
    meet_limits();
  }
  const auto widen_group = [&](size_t index) { calibration.choose(index, kWideBits, nullptr); };
  for (const size_t index :
       widen(graph, groups, calibration.narrow_groups(*sensitivities), distance, fidelity, widen_group)) {
    widened.push_back(groups[index].name);
  }
  calibration.limit_steps_of_means();
  return widened;
}

IdealScales ideal_scales(hir::Graph graph, const std::vector<Group>& groups, const Statistics& statistics,
                         const hir::Samples& samples, const Fidelity& fidelity, Options options) {
  options.power_of_two = false;
  const Sensitivities sensitivities = measure_sensitivity(graph, samples, fidelity, statistics, options);
  Calibration calibration(graph, groups, statistics, options);
  calibration.choose_all(&sensitivities);
  IdealScales ideal;
  for (size_t index = 0; index < groups.size(); ++index) {
    const hir::ValueId id = groups[index].source;
    if (!groups[index].fixed) ideal[id] = {graph[id].quantizer->scale, calibration.cost(index, sensitivities)};
  }
  return ideal;
}

}  // namespace itc::quant
