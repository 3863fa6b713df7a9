#include "export/c/targets/scalar/kernels.hpp"

#include <cmath>

#include "export/c/targets/layer_facts.hpp"
#include "export/c/targets/recurrent.hpp"
#include "export/c/targets/scalar/scaler.hpp"
#include "export/c/targets/word32.hpp"
#include "ir/lir/elements.hpp"

namespace itc::c::scalar {
namespace {

/// Offers a call from kernels/scalar/pool.h, in which each output takes in `terms` inputs.
void offer_fold(const Core& core, const Site& site, Specialization call, int64_t terms, int32_t multiplier, int shift,
                std::vector<Kernel>& kernels) {
  if (!totals_fit_words(site, terms)) return;
  const lir::Tensor& x = site.input();
  const Scaler scaler(core, std::span(&multiplier, 1), shift, terms << (8 * lir::element_size(x)), site.output());
  scaler.describe(call, "scaler");
  call.set("multiplier", scaler.encode(multiplier))
      .set("x.size", lir::element_size(x))
      .set("x.zero_point", x.quantizer.zero_point);
  const int64_t code_bytes = 600 + 2 * scaler.bytes();
  const double each = core.cycles * static_cast<double>(3 * terms + 6) + scaler.cycles();
  kernels.push_back(
      {.rows = std::holds_alternative<lir::Pool>(site.node.op) ? 1 : 0,
       .cycles = std::llround(each) * site.output().count(),
       .flash_bytes = code_bytes,
       .stack_bytes = 128,
       .write = [=](Unit& unit, const Operands& operands) {
         return Specialization(call).read(operands.input(0)).write(operands.outputs[0]).call(unit, code_bytes);
       }});
}

void offer_pooling(const Core& core, const Site& site, std::vector<Kernel>& kernels) {
  if (const auto* op = std::get_if<lir::Pool>(&site.node.op)) {
    Specialization call("kernels/scalar/pool.h", "scalar_pool");
    call.set("columns", op->columns)
        .set("is_max", op->kind == lir::Pool::Kind::Max ? 1 : 0)
        .set("kernel_rows", op->rows.kernel)
        .set("channels", op->channels)
        .set("has_pad_rows", is_padded(op->rows) ? 1 : 0)
        .set("has_pad_columns", is_padded(op->columns) ? 1 : 0);
    offer_fold(core, site, call, op->rows.kernel * op->columns.kernel, op->multiplier, op->shift, kernels);
  }
  if (const auto* op = std::get_if<lir::Reduce>(&site.node.op); op != nullptr && op->kind == lir::Reduce::Kind::Sum) {
    Specialization call("kernels/scalar/pool.h", "scalar_sum");
    call.set("axis.outer", op->axis.outer).set("axis.length", op->axis.length).set("axis.inner", op->axis.inner);
    offer_fold(core, site, call, op->axis.length, op->multiplier, op->shift, kernels);
  }
}

std::vector<Kernel> kernels_for(const Core& core, const Site& site) {
  std::vector<Kernel> offers;
  const auto* conv = std::get_if<lir::Conv>(&site.node.op);
  if (conv != nullptr && !conv->wide && site.output().type() != lir::Type::Int32) {
    const auto layer = std::make_shared<const ConvLayer>(site);
    offer_depthwise(core, layer, offers);
    if (offers.empty() || layer->group_outputs > 1) offer_conv(core, layer, offers);
    offer_linear(core, layer, offers);
  }
  offer_matmul(core, site, offers);
  offer_pooling(core, site, offers);
  offer_word32(site, offers, core.cycles, core.code_size);
  offer_recurrent(
      site, [&core](const Site& product) { return kernels_for(core, product); }, offers, core.cycles, core.code_size);
  return offers;
}

}  // namespace

std::vector<Kernel> cortex_m0_kernels(const Site& site) { return kernels_for(cortex_m0(), site); }

std::vector<Kernel> rv32_kernels(const Site& site) { return kernels_for(rv32(), site); }

}  // namespace itc::c::scalar
