#include "export/c/targets/cortex_m55/kernels.hpp"

#include "export/c/portable.hpp"
#include "export/c/targets/cortex_m4/kernels.hpp"
#include "export/c/targets/recurrent.hpp"
#include "ir/lir/simd/offer.hpp"
#include "ir/whole_numbers.hpp"

namespace itc::c::m55 {
namespace {

/// The kernels of kernels/simd that are not products. Helium's vectors have the size and the order of NEON's.
void offer_lanes(const Site& site, std::vector<Kernel>& kernels) {
  constexpr int64_t kCodeBytes = 1400;
  constexpr int64_t kCyclesPerOperation = 2;
  const auto* normalize = std::get_if<lir::Normalize>(&site.node.op);
  const std::optional<lir::simd::Offer> offer = lir::simd::offer(site.program, site.node, {lir::Isa::Neon});
  if (!offer || (normalize != nullptr && normalize->length > INT16_MAX)) return;
  Kernel kernel{.cycles = 40 + kCyclesPerOperation * offer->cycles,
                .flash_bytes = kCodeBytes + offer->constant_bytes,
                .scratch_bytes = offer->scratch_bytes,
                .stack_bytes = 288};
  const bool folds =
      std::holds_alternative<lir::Pool>(site.node.op) || std::holds_alternative<lir::Reduce>(site.node.op);
  if (!folds) kernel.lead = 0;
  kernel.write = [=](Unit& unit, const Operands& operands) {
    lir::KernelCall call = offer->bind();
    if (normalize != nullptr) {
      call.kernel = "helium_normalize";
      call.header = "kernels/cortex_m55/normalize.h";
    }
    unit.include("kernels/cortex_m55/helium.h");
    return write_call(unit, site, operands, call, kCodeBytes);
  };
  kernels.push_back(std::move(kernel));
}

void offer_max_pool(const Site& site, std::vector<Kernel>& kernels) {
  const auto* op = std::get_if<lir::Pool>(&site.node.op);
  if (op == nullptr || op->kind != lir::Pool::Kind::Max || site.input().type() == lir::Type::Int32) return;
  const int64_t pixel_bytes = op->channels * static_cast<int64_t>(site.input().type());
  const double vectors = static_cast<double>(divide_up(pixel_bytes, 16)) / static_cast<double>(op->channels);
  kernels.push_back(
      variant_kernel(site, "helium_max_pool", "kernels/cortex_m55/max_pool.h", {800, 160, 12 * vectors, 5 * vectors}));
}

}  // namespace

std::vector<Kernel> kernels(const Site& site) {
  const lir::Op& op = site.node.op;
  std::vector<Kernel> offers;
  if (std::holds_alternative<lir::Conv>(op)) {
    const auto layer = std::make_shared<const ConvLayer>(site);
    if (const std::optional<Requantizer> requantizer = Requantizer::make(*layer)) {
      layer->is_depthwise() ? offer_depthwise(layer, *requantizer, offers) : offer_conv(layer, *requantizer, offers);
    }
  } else if (std::holds_alternative<lir::MatMul>(op)) {
    offer_matmul(site, offers);
  } else {
    offer_add(site, offers);
    offer_max_pool(site, offers);
    offer_recurrent(site, kernels, offers);
    if (offers.empty()) offer_lanes(site, offers);
  }
  // The core has the DSP extension too, whose sums over a window can join a chain. Clang 22 can hang on its
  // normalization, which it tries to vectorize.
  const bool is_pool = std::holds_alternative<lir::Pool>(op);
  if (is_pool || (offers.empty() && !std::holds_alternative<lir::Normalize>(op))) {
    std::ranges::move(m4::kernels(site), std::back_inserter(offers));
  }
  return offers;
}

}  // namespace itc::c::m55
