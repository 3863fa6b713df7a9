#include "export/c/targets/cortex_m4/kernels.hpp"

namespace itc::c::m4 {

std::vector<Kernel> kernels(const Site& site) {
  std::vector<Kernel> offers;
  if (std::holds_alternative<lir::Conv>(site.node.op)) {
    const auto layer = std::make_shared<const ConvLayer>(site);
    if (layer->is_depthwise()) offer_depthwise(layer, offers);
    if (offers.empty()) offer_conv(layer, offers);
  }
  return offers;
}

}  // namespace itc::c::m4
