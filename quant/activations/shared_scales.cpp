#include "quant/activations/shared_scales.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <memory>
#include <set>

namespace itc::quant {
namespace {

/// Groups by position.
struct Sum {
  size_t left, right, result;
};

std::vector<Sum> find_sums(const hir::Graph& graph, const std::vector<Group>& groups) {
  std::map<hir::ValueId, size_t> group_of;
  for (size_t index = 0; index < groups.size(); ++index) {
    for (const hir::ValueId id : groups[index].members) {
      if (!groups[index].fixed) group_of[id] = index;
    }
  }
  std::vector<Sum> sums;
  for (const hir::Node& node : graph.nodes) {
    const auto* binary = node.as<hir::Binary>();
    if (binary == nullptr || (binary->function != hir::Function::Add && binary->function != hir::Function::Sub))
      continue;
    const std::array ids{node.inputs[0], node.inputs[1], node.outputs[0]};
    if (!std::ranges::all_of(ids, [&](hir::ValueId id) { return group_of.contains(id); })) continue;
    // A result that is written into a concatenation has the statistics of the whole.
    if (groups[group_of[ids[2]]].source == ids[2])
      sums.push_back({group_of[ids[0]], group_of[ids[1]], group_of[ids[2]]});
  }
  return sums;
}

/// Groups that share a scale, and the error of all of them.
struct Cluster {
  std::set<size_t> members;
  std::set<size_t> exact;  ///< Results of sums within the cluster.
  float scale = 0;
  double cost = 0;
};

class Sharing {
 public:
  Sharing(const AtScale& at_scale, const Options& options) : at_scale_(at_scale), options_(options) {}

  const PricedQuantizer& priced(size_t group, float scale) {
    const auto [entry, is_new] = known_.try_emplace({group, scale});
    if (is_new) entry->second = at_scale_(group, scale);
    return entry->second;
  }

  /// A member's quantizer. Only the results of sums need the cluster's scale; a multiple of it serves for an operand.
  PricedQuantizer member(const Cluster& cluster, size_t group, float scale) {
    PricedQuantizer best = priced(group, scale);
    if (cluster.exact.contains(group)) return {best.quantizer, {.clipping = best.error.clipping}};
    for (const float multiple : {2.0F, 3.0F, 4.0F}) {
      if (options_.power_of_two && multiple == 3) continue;
      const PricedQuantizer& coarser = priced(group, scale * multiple);
      if (coarser.error.total() < best.error.total()) best = coarser;
    }
    return best;
  }

  /// Gives the cluster its best scale within an octave of one.
  void fit(Cluster& cluster, float around) {
    const int per_octave = options_.power_of_two ? 1 : 8;
    const double middle = std::round(std::log2(around) * per_octave);
    cluster.cost = std::numeric_limits<double>::infinity();
    for (int step = -per_octave; step <= per_octave; ++step) {
      const auto scale = static_cast<float>(std::exp2((middle + step) / per_octave));
      double cost = 0;
      for (const size_t group : cluster.members) cost += member(cluster, group, scale).error.total();
      if (cost < cluster.cost) std::tie(cluster.cost, cluster.scale) = std::pair(cost, scale);
    }
  }

  /// What a sum costs beyond the error model if its scales stay apart. Between powers of two it is exact unless an
  /// operand is finer, and then it meets ties, which all round up and so add up in the layers behind it.
  double surcharge(size_t result, float operand_scale, float result_scale) {
    constexpr double kCostOfTies = 10;
    if (!options_.power_of_two) return 0;
    return priced(result, result_scale).error.rounding * (operand_scale >= result_scale ? -1 : kCostOfTies);
  }

 private:
  const AtScale& at_scale_;
  const Options& options_;
  std::map<std::pair<size_t, float>, PricedQuantizer> known_;
};

}  // namespace

void share_scales_of_sums(hir::Graph& graph, const std::vector<Group>& groups, const AtScale& at_scale,
                          const Options& options) {
  Sharing sharing(at_scale, options);
  std::map<size_t, std::shared_ptr<Cluster>> clusters;
  const auto cluster_of = [&](size_t group) {
    std::shared_ptr<Cluster>& cluster = clusters[group];
    const float scale = graph[groups[group].source].quantizer->scale;
    if (!cluster)
      cluster = std::make_shared<Cluster>(Cluster{{group}, {}, scale, sharing.priced(group, scale).error.total()});
    return cluster;
  };
  for (const Sum& sum : find_sums(graph, groups)) {
    const std::array parts{cluster_of(sum.left), cluster_of(sum.right), cluster_of(sum.result)};
    const auto joined = std::make_shared<Cluster>(Cluster{.exact = {sum.result}});
    double apart = sharing.surcharge(sum.result, std::min(parts[0]->scale, parts[1]->scale), parts[2]->scale);
    for (const std::shared_ptr<Cluster>& part : parts) {
      if (!joined->members.contains(*part->members.begin())) apart += part->cost;
      joined->members.insert(part->members.begin(), part->members.end());
      joined->exact.insert(part->exact.begin(), part->exact.end());
    }
    sharing.fit(*joined, parts[2]->scale);
    if (!std::isfinite(apart) || joined->cost >= apart) continue;
    for (const size_t group : joined->members) clusters[group] = joined;
  }
  for (const auto& [group, cluster] : clusters) {
    if (cluster->members.size() == 1) continue;
    for (const hir::ValueId id : groups[group].members) {
      graph[id].quantizer = sharing.member(*cluster, group, cluster->scale).quantizer;
    }
  }
}

}  // namespace itc::quant
