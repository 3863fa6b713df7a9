#include "quant/activations/widening.hpp"

#include <algorithm>
#include <cmath>
#include <list>

#include "ir/hir/batches.hpp"

namespace itc::quant {
namespace {

double distance_at(double decibels) { return std::pow(10, -decibels / 10); }

struct Offer : Narrow {
  double price = 0;  ///< The time that widening adds, in multiply-accumulates.
};

/// A layer takes twice as long on a 16-bit input.
double price_of(const hir::Graph& graph, const hir::Edges& edges, const Group& group) {
  constexpr int64_t kPriceOfAnElement = 4;
  int64_t price = kPriceOfAnElement * element_count(graph[group.source].shape);
  for (const hir::ValueId id : group.members) {
    for (const int reader : edges.readers[id]) price += hir::mac_count(graph, graph.nodes[reader]);
  }
  return static_cast<double>(price + 1);
}

/// What a model will hardly feel: a tenth of its time, or a millisecond on a microcontroller.
double small_change(const hir::Graph& graph) {
  int64_t macs = 0;
  for (const hir::Node& node : graph.nodes) macs += hir::mac_count(graph, node);
  return static_cast<double>(macs) / 10 + 1e5;
}

}  // namespace

bool is_ruined(double distance) { return distance > distance_at(24); }

std::vector<size_t> widen(const hir::Graph& graph, const std::vector<Group>& groups, const std::vector<Narrow>& narrow,
                          double distance, const Fidelity& fidelity, const std::function<void(size_t)>& widen_group) {
  const hir::Edges edges(graph);
  std::list<Offer> offers;
  for (const Narrow& each : narrow) {
    if (each.cost > 0) offers.push_back({each, price_of(graph, edges, groups[each.group])});
  }
  offers.sort([](const Offer& a, const Offer& b) { return a.cost / a.price > b.cost / b.price; });
  double budget = small_change(graph);
  std::vector<size_t> widened;

  // The costs are estimates, so each round takes as many offers as they call for and then measures again.
  const auto widen_until = [&](double goal, const auto& accepts) {
    while (distance > goal) {
      double all = 0;
      for (const Offer& offer : offers) all += offer.cost;
      // Small errors are estimated well, so what they leave unexplained lies in tensors that cannot be widened.
      if (!is_ruined(distance) && all < distance / 4) return;
      const double wanted = all * std::clamp(1 - 0.9 * goal / distance, 0.2, 0.97);
      // A tensor that holds a trace of the error is not worth even a low price.
      const double least = std::max(all, distance / 10) / static_cast<double>(8 * narrow.size());
      double gained = 0;
      offers.remove_if([&](const Offer& offer) {
        if (gained >= wanted || offer.cost < least || !accepts(offer)) return false;
        widen_group(offer.group);
        widened.push_back(offer.group);
        gained += offer.cost;
        budget -= offer.price;
        return true;
      });
      if (gained == 0) return;
      distance = fidelity.distance(graph);
    }
  };
  // The dearer the widening, the worse the model must be. Noise that is spread evenly over tensors that use their range
  // well would take half of them to mend, and twice the time.
  constexpr double kFewSteps = 8;
  widen_until(distance_at(27), [&](const Offer& offer) { return offer.price <= budget; });
  widen_until(distance_at(23), [](const Offer& offer) { return offer.typical_steps < kFewSteps; });
  widen_until(distance_at(12), [](const Offer&) { return true; });
  return widened;
}

}  // namespace itc::quant
