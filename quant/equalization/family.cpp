#include "quant/equalization/family.hpp"

#include <ATen/ATen.h>

#include <boost/pending/disjoint_sets.hpp>
#include <cmath>

#include "quant/weights/fit.hpp"

namespace itc::quant {

using at::Tensor;

std::vector<Family> find_families(const hir::Graph& graph, const ChannelFlow& flow) {
  boost::disjoint_sets_with_storage<> sets(flow.locked.size());
  for (const auto& [value, channels] : flow.values) {
    for (const int64_t id : channels.ids) sets.union_set(id, channels.ids[0]);
  }
  std::map<size_t, Family> families;
  const auto family_of = [&](hir::ValueId id) -> Family& { return families[sets.find_set(flow.values.at(id).ids[0])]; };
  for (const auto& [value, channels] : flow.values) {
    Family& family = family_of(value);
    family.values.push_back(value);
    for (const int64_t id : channels.ids) (flow.locked[id] ? family.has_locked : family.has_free) = true;
  }
  for (const int writer : flow.writers) family_of(graph.nodes[writer].outputs[0]).writers.push_back(writer);
  for (const int reader : flow.readers) family_of(graph.nodes[reader].inputs[0]).readers.push_back(reader);
  for (int position = 0; position < std::ssize(graph.nodes); ++position) {
    const hir::Node& node = graph.nodes[position];
    if (std::isfinite(node.clamp.high) && flow.values.contains(node.outputs[0])) {
      family_of(node.outputs[0]).limiters.push_back(position);
    }
  }
  std::vector<Family> found;
  for (auto& [id, family] : families) {
    if (!family.readers.empty() && family.has_free) found.push_back(std::move(family));
  }
  return found;
}

Tensor grouped_weights(const hir::Node& node) {
  if (const auto* affine = node.as<hir::Affine>()) return affine->scale.view({-1, 1, 1, 1});
  const Tensor& values = hir::weights_of(node.op)[0]->values;
  return values.reshape({conv_groups(node), values.size(0) / conv_groups(node), values.size(1), -1});
}

void divide_outputs(hir::Node& node, const Tensor& factors) {
  const auto divide = [&](Tensor& tensor) { tensor = tensor / hir::along_rows(factors, tensor); };
  if (auto* affine = node.as<hir::Affine>()) {
    divide(affine->scale);
    divide(affine->shift);
  } else if (auto* norm = node.as<hir::Normalize>()) {
    divide(norm->gain);
    divide(norm->bias);
  } else {
    divide(hir::weights_of(node.op)[0]->values);
    divide(hir::weights_of(node.op)[0]->bias);
  }
}

void multiply_inputs(hir::Node& node, const Tensor& factors) {
  const Tensor weights = grouped_weights(node);
  Tensor& values =
      node.as<hir::Affine>() != nullptr ? node.as<hir::Affine>()->scale : hir::weights_of(node.op)[0]->values;
  values = (weights * factors.view({weights.size(0), 1, -1, 1})).reshape(values.sizes());
  if (auto* conv = node.as<hir::Conv>(); conv != nullptr && conv->pad_value.defined())
    conv->pad_value = conv->pad_value / factors;
}

}  // namespace itc::quant
