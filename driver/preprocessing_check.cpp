#include "driver/preprocessing_check.hpp"

#include <ATen/ATen.h>
#include <fmt/format.h>

#include "ir/hir/batches.hpp"

namespace itc {
namespace {

/// Leaving out ImageNet's normalization shrinks the spread 4.4 times; other photographs change it by under 2.
constexpr double kFarSpread = 3;
/// In standard deviations.
constexpr double kFarMean = 2;
/// Fewer values of a channel tell nothing about its spread, and little about its mean.
constexpr int64_t kEnoughValues = 16;

/// A BatchNorm that was never trained has a mean of 0 in every channel.
bool has_statistics(const hir::Node& node) {
  const auto* norm = node.as<hir::Affine>();
  return norm != nullptr && norm->variance.defined() && norm->mean.ne(0).any().item<bool>();
}

}  // namespace

std::optional<std::string> check_preprocessing(const hir::Graph& graph, const hir::Samples& samples) {
  const auto node = std::ranges::find_if(graph.nodes, has_statistics);
  if (node == graph.nodes.end()) return std::nullopt;
  const hir::Affine& norm = *node->as<hir::Affine>();
  hir::Graph front = graph;
  front.outputs = {{node->inputs[0]}};
  front.tidy();

  const hir::Samples few = hir::affordable(front, samples, 2e9, 8, 64);
  at::Tensor sum = at::zeros({norm.mean.numel()}, at::kDouble);
  at::Tensor squares = sum.clone();
  int64_t count = 0;
  double lowest = INFINITY;
  double highest = -INFINITY;
  for (int64_t i = 0; i < few.count; ++i) {
    const hir::Tensors inputs = few.read(i, i + 1);
    lowest = std::min(lowest, inputs[0].min().item<double>());
    highest = std::max(highest, inputs[0].max().item<double>());
    const at::Tensor rows =
        hir::run(front, inputs)[0].movedim(norm.axis + 1, -1).reshape({-1, sum.numel()}) - norm.mean;
    sum += rows.sum(0);
    squares += rows.square().sum(0);
    count += rows.size(0);
  }
  // Dead channels have no variance to compare with.
  const at::Tensor trained = norm.variance.sqrt();
  const at::Tensor is_live = trained > trained.max() * 1e-3;
  if (!is_live.any().item<bool>()) return std::nullopt;
  const auto median = [&](const at::Tensor& values) {
    return (values / trained).index({is_live}).median().item<double>();
  };
  const double shift = median((sum / count).abs());
  const double spread = median((squares / count - (sum / count).square()).clamp_min(0).sqrt());
  const bool is_far =
      count < kEnoughValues ? shift > 3 * kFarMean : shift > kFarMean || spread > kFarSpread || spread < 1 / kFarSpread;
  if (!is_far) return std::nullopt;
  return fmt::format(
      "the preprocessing is probably wrong. At the BatchNorm {:?} these samples have {:.2g} times the spread seen in "
      "training, and a mean {:.2g} standard deviations away. They span {:.3g} to {:.3g}; check their scale and "
      "normalization (for images: --white, --mean, --std).",
      graph.layers[node->layer].id, spread, shift, lowest, highest);
}

}  // namespace itc
