#include "export/c/targets/cortex_m4/kernels.hpp"

#include <bit>
#include <numeric>

#include "export/c/portable.hpp"
#include "export/c/targets/recurrent.hpp"
#include "export/c/targets/word32.hpp"

namespace itc::c::m4 {
namespace {

/// Generated code holds the shift, so layers share it more often if their shifts are few. This lowers the shift, and
/// the multipliers with it, as far as they keep the low zeros that a shared format wants.
lir::Node with_common_shift(lir::Node node) {
  auto& op = std::get<lir::Conv>(node.op);
  const int zeros = std::countr_zero(std::reduce(op.multiplier.begin(), op.multiplier.end(), 0U, std::bit_or<>()));
  for (const int shift : {33, 37, 41}) {
    if (shift > op.shift || op.shift - shift > zeros - 8) continue;
    for (int32_t& multiplier : op.multiplier) multiplier >>= op.shift - shift;
    op.shift = shift;
    break;
  }
  return node;
}

SharedLayer share_layer(const Site& site) {
  struct Owner {
    explicit Owner(const Site& site) : node(with_common_shift(site.node)), layer({site.program, node}) {}
    lir::Node node;
    ConvLayer layer;
  };
  const auto owner = std::make_shared<const Owner>(site);
  return {owner, &owner->layer};
}

void offer_pooling(const Site& site, std::vector<Kernel>& kernels) {
  if (site.input().type() == lir::Type::Int32 || site.output().type() == lir::Type::Int32) return;
  const bool is_short = site.input().type() == lir::Type::Int8;
  const int64_t most_terms = is_short ? 1 << 22 : 1 << 14;
  const double words = is_short ? 1 : 2;
  const auto* pool = std::get_if<lir::Pool>(&site.node.op);
  if (pool != nullptr && pool->channels >= 4 && pool->rows.kernel * pool->columns.kernel < most_terms) {
    const Profile profile = pool->kind == lir::Pool::Kind::Max ? Profile{440, 128, 6 * words, 2.5 * words}
                                                               : Profile{640, 160, 16, 2 * words};
    kernels.push_back(variant_kernel(site, "m4_pool", "kernels/cortex_m4/pool.h", profile));
  }
  const auto* sum = std::get_if<lir::Reduce>(&site.node.op);
  if (sum != nullptr && sum->kind == lir::Reduce::Kind::Sum && sum->axis.inner >= 4 && sum->axis.length < most_terms) {
    kernels.push_back(variant_kernel(site, "m4_sum", "kernels/cortex_m4/pool.h", {700, 128, 12, 1.3 * words}));
  }
}

}  // namespace

std::vector<Kernel> kernels(const Site& site) {
  std::vector<Kernel> offers;
  if (std::holds_alternative<lir::Conv>(site.node.op)) {
    const SharedLayer layer = share_layer(site);
    if (layer->is_depthwise()) offer_depthwise(layer, offers);
    if (offers.empty()) offer_conv(layer, offers);
    offer_winograd(layer, offers);
  }
  offer_matmul(site, offers);
  offer_add(site, offers);
  offer_pooling(site, offers);
  offer_word32(site, offers);
  offer_recurrent(site, kernels, offers);
  return offers;
}

}  // namespace itc::c::m4
