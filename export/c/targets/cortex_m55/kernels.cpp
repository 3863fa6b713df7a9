#include "export/c/targets/cortex_m55/kernels.hpp"

#include "export/c/targets/cortex_m4/kernels.hpp"

namespace itc::c::m55 {

std::vector<Kernel> kernels(const Site& site) {
  std::vector<Kernel> offers;
  if (std::holds_alternative<lir::Conv>(site.node.op)) {
    const auto layer = std::make_shared<const ConvLayer>(site);
    if (const std::optional<Requantizer> requantizer = Requantizer::make(*layer)) {
      layer->is_depthwise() ? offer_depthwise(layer, *requantizer, offers) : offer_conv(layer, *requantizer, offers);
    }
  }
  if (std::holds_alternative<lir::Normalize>(site.node.op)) return offers;
  // The core has the DSP extension too.
  return offers.empty() ? m4::kernels(site) : offers;
}

}  // namespace itc::c::m55
