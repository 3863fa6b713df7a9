#include "quant/equalization/equalize.hpp"

#include <ATen/ATen.h>

#include <cmath>

#include "quant/equalization/family.hpp"
#include "quant/weights/fit.hpp"
#include "quant/widths.hpp"

namespace itc::quant {
namespace {

using at::Tensor;

/// The rounding noise at one reader's outputs, as a function of the factors that its input channels are divided by.
class ReaderNoise {
 public:
  ReaderNoise(const hir::Node& node, const ChannelStatistics& input, int weight_bits, const Options& options)
      : per_channel_(options.per_channel) {
    const Tensor weights = grouped_weights(node);
    const auto by_group = [&](const Tensor& per_channel) { return per_channel.view({weights.size(0), 1, -1}); };
    const Tensor mean = input.sum / input.count;
    low_ = by_group(input.min.clamp_max(0));
    high_ = by_group(input.max.clamp_min(0));
    variance_ = by_group((input.squares / input.count - mean.square()).clamp_min(0)) * weights.size(3);
    largest_ = weights.abs().amax(3);
    gain_ = weights.square().sum({1, 3}).unsqueeze(1) * by_group(input.nonzero / input.count) * (variance_ > 0);
    act_levels_ = std::exp2(options.act_bits);
    // Error feedback takes away a good part of the weights' noise, and an Affine is not rounded at all.
    weight_share_ = node.as<hir::Affine>() != nullptr ? 0 : 0.3 / std::exp2(2 * (weight_bits - 1));
  }

  [[nodiscard]] Tensor largest_weights() const { return largest_.amax(1).flatten(); }

  /// `writer_noise` is that of each input channel before it is divided.
  [[nodiscard]] double operator()(const Tensor& flat_factors, const Tensor& writer_noise) const {
    const Tensor factors = flat_factors.view(low_.sizes());
    const Tensor step = ((high_ / factors).max() - (low_ / factors).min()) / act_levels_;
    const Tensor from_input = (gain_ * (step.square() + writer_noise) * factors.square()).sum();
    Tensor thresholds = (largest_ * factors).amax(2, true);
    if (!per_channel_) thresholds = thresholds.max().expand_as(thresholds);
    const Tensor from_weights = (thresholds.square() * (variance_ / factors.square()).sum(2, true)).sum();
    return (from_input + from_weights * weight_share_).item<double>();
  }

 private:
  bool per_channel_;
  Tensor low_, high_, variance_, largest_, gain_;
  double act_levels_;
  double weight_share_;
};

class Equalizer {
 public:
  Equalizer(hir::Graph& graph, const ChannelFlow& flow, const Statistics& statistics, const Options& options)
      : graph_(graph),
        flow_(flow),
        statistics_(statistics),
        options_(options),
        weight_bits_(plan_weights(graph, options)) {}

  void balance(const Family& family) {
    number_channels(family);
    const Tensor reach = relative_reach(family, options_.act_bits < 8 ? 0.75 : 0.3);
    // A channel must not grow into a limit such as ReLU6's.
    const Tensor least_factors = family.limiters.empty() ? at::zeros({}) : relative_reach(family, 0);
    const Tensor is_free = reach > 0;
    std::vector<ReaderNoise> readers;
    Tensor importance = at::zeros_like(reach);
    for (const int position : family.readers) {
      const hir::Node& node = graph_.nodes[position];
      readers.emplace_back(node, statistics_.channels.at(node.inputs[0]), weight_bits_[position], options_);
      raise(importance, node.inputs[0], readers.back().largest_weights());
    }
    const auto noise = [&](const Tensor& factors, size_t reader) {
      const hir::ValueId input = graph_.nodes[family.readers[reader]].inputs[0];
      return readers[reader](of(input, factors), writer_noise(family, factors));
    };

    Tensor best = at::ones_like(reach);
    std::vector<double> plain(readers.size());
    for (size_t reader = 0; reader < readers.size(); ++reader) plain[reader] = noise(best, reader) + 1e-30;
    auto least = static_cast<double>(readers.size()) * 0.98;
    // Full equality would leave no channel any room beyond what the samples showed of it.
    const double most = options_.synthetic_samples ? 0.7 : 0.9;
    for (const auto& [of_reach, of_weights] : {std::pair{0.25, 0.0},
                                               {0.5, 0.0},
                                               {0.75 * most / 0.9, 0.0},
                                               {most, 0.0},
                                               {0.5, 0.5},
                                               {0.75 * most / 0.9, 0.25}}) {
      const Tensor factors =
          normalized(reach.pow(of_reach) / importance.clamp_min(1e-3).pow(of_weights), reach, is_free)
              .maximum(least_factors);
      double total = 0;
      for (size_t reader = 0; reader < readers.size(); ++reader) total += noise(factors, reader) / plain[reader];
      if (total < least) std::tie(least, best) = std::pair(total, factors);
    }
    for (const int position : family.writers)
      divide_outputs(graph_.nodes[position], of(graph_.nodes[position].outputs[0], best));
    for (const int position : family.readers)
      multiply_inputs(graph_.nodes[position], of(graph_.nodes[position].inputs[0], best));
  }

 private:
  /// Numbers the family's channels from 0.
  void number_channels(const Family& family) {
    std::map<int64_t, int64_t> numbers;
    std::vector<int64_t> locked;
    index_.clear();
    for (const hir::ValueId value : family.values) {
      std::vector<int64_t> index;
      for (const int64_t id : flow_.values.at(value).ids) {
        const auto [entry, is_new] = numbers.emplace(id, numbers.size());
        if (is_new) locked.push_back(static_cast<int64_t>(flow_.locked[id]));
        index.push_back(entry->second);
      }
      index_[value] = at::tensor(index);
    }
    locked_ = at::tensor(locked).to(at::kBool);
  }

  [[nodiscard]] Tensor of(hir::ValueId value, const Tensor& per_channel) const {
    return per_channel.index_select(0, index_.at(value));
  }

  /// Raises each channel's entry to its share of the largest in one value.
  void raise(Tensor& per_channel, hir::ValueId value, const Tensor& sizes, double largest = 1) const {
    per_channel.scatter_reduce_(0, index_.at(value), (sizes / sizes.max() * largest).nan_to_num(0, 0, 0), "amax");
  }

  /// How much of its tensors' range each channel needs; 0 for one that is locked or constant. The fewer the bits, the
  /// more of a tail is worth clipping, so `bulk_share` moves the measure from the peak toward the bulk of the values.
  [[nodiscard]] Tensor relative_reach(const Family& family, double bulk_share) const {
    Tensor reach = at::zeros(locked_.sizes());
    Tensor varying = at::zeros_like(reach);
    std::vector<hir::ValueId> widest_first = family.values;
    std::ranges::stable_sort(widest_first, std::greater(), [&](hir::ValueId id) { return index_.at(id).numel(); });
    for (const hir::ValueId value : widest_first) {
      const ChannelStatistics& seen = statistics_.channels.at(value);
      // One branch of a concatenation may grow as a whole, unless a limit is in its way.
      const auto known = of(value, reach).max().item<double>();
      const double share = known > 0 && family.limiters.empty() ? known : 1;
      const Tensor peak = at::maximum(seen.max, -seen.min);
      // A channel that was rarely active has not shown its range.
      const Tensor doubt = 1 + 4.0 * seen.nonzero.clamp_min(1).rsqrt();
      const Tensor varies = seen.max - seen.min > peak * 1e-3;
      const Tensor bulk = (seen.fourth_powers / seen.squares).sqrt().minimum(peak).nan_to_num(0, 0, 0);
      const Tensor need = peak.pow(1 - bulk_share) * bulk.pow(bulk_share);
      raise(reach, value, at::minimum(need * doubt / doubt.min(), need.max()), share);
      raise(varying, value, varies.to(at::kFloat));
    }
    return at::where(locked_.logical_not() & (varying > 0) & (reach > 1e-5), reach, 0);
  }

  /// Factors under which the free channels reach as far as the tensor does now, and no further.
  static Tensor normalized(const Tensor& raw, const Tensor& reach, const Tensor& is_free) {
    const Tensor fitted = raw * at::where(is_free, reach / raw, 0).max();
    return at::where(is_free, fitted, 1).clamp_max(1);
  }

  /// With one scale for all of a writer's weights, its largest row sets the noise of every channel.
  [[nodiscard]] Tensor writer_noise(const Family& family, const Tensor& factors) const {
    Tensor noise = at::zeros({});
    if (options_.per_channel) return noise;
    for (const int position : family.writers) {
      const hir::Node& node = graph_.nodes[position];
      if (hir::weights_of(node.op).empty()) continue;
      const Tensor rows = hir::weights_of(node.op)[0]->values.flatten(1);
      const ChannelStatistics& seen = statistics_.channels.at(node.outputs[0]);
      const Tensor input_power =
          (seen.squares / seen.count).sum() / rows.square().sum().clamp_min(1e-30) * rows.size(1);
      const Tensor threshold = (rows.abs().amax(1) / of(node.outputs[0], factors)).max();
      noise = noise + (threshold / std::exp2(weight_bits_[position] - 1)).square() * input_power;
    }
    return noise;
  }

  hir::Graph& graph_;
  const ChannelFlow& flow_;
  const Statistics& statistics_;
  const Options& options_;
  std::vector<int> weight_bits_;
  std::map<hir::ValueId, Tensor> index_;
  Tensor locked_;
};

}  // namespace

std::map<hir::ValueId, int64_t> channel_axes(const hir::Graph& graph, const ChannelFlow& flow) {
  std::map<hir::ValueId, int64_t> axes;
  for (const Family& family : find_families(graph, flow)) {
    for (const hir::ValueId value : family.values) axes[value] = flow.values.at(value).axis;
  }
  return axes;
}

void equalize(hir::Graph& graph, const ChannelFlow& flow, const Statistics& statistics, const Options& options) {
  Equalizer equalizer(graph, flow, statistics, options);
  for (const Family& family : find_families(graph, flow)) equalizer.balance(family);
}

}  // namespace itc::quant
