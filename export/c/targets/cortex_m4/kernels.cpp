#include "export/c/targets/cortex_m4/kernels.hpp"

#include "export/c/portable.hpp"
#include "export/c/targets/word32.hpp"

namespace itc::c::m4 {
namespace {

void offer_pooling(const Site& site, std::vector<Kernel>& kernels) {
  constexpr int64_t kMostTerms = 1 << 22;
  if (site.input().type() != lir::Type::Int8 || site.output().type() == lir::Type::Int32) return;
  const auto* pool = std::get_if<lir::Pool>(&site.node.op);
  if (pool != nullptr && pool->channels >= 4 && pool->rows.kernel * pool->columns.kernel < kMostTerms) {
    const Profile profile = pool->kind == lir::Pool::Kind::Max ? Profile{440, 128, 6, 2.5} : Profile{900, 160, 16, 3};
    kernels.push_back(variant_kernel(site, "m4_pool", "kernels/cortex_m4/pool.h", profile));
  }
  const auto* sum = std::get_if<lir::Reduce>(&site.node.op);
  if (sum != nullptr && sum->kind == lir::Reduce::Kind::Sum && sum->axis.inner >= 4 && sum->axis.length < kMostTerms) {
    kernels.push_back(variant_kernel(site, "m4_sum", "kernels/cortex_m4/pool.h", {700, 128, 12, 1.3}));
  }
}

}  // namespace

std::vector<Kernel> kernels(const Site& site) {
  std::vector<Kernel> offers;
  if (std::holds_alternative<lir::Conv>(site.node.op)) {
    const auto layer = std::make_shared<const ConvLayer>(site);
    if (layer->is_depthwise()) offer_depthwise(layer, offers);
    if (offers.empty()) offer_conv(layer, offers);
    offer_winograd(layer, offers);
  }
  offer_matmul(site, offers);
  offer_add(site, offers);
  offer_pooling(site, offers);
  offer_word32(site, offers);
  return offers;
}

}  // namespace itc::c::m4
