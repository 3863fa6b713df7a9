#include "export/c/targets/recurrent.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "export/c/portable.hpp"
#include "export/c/text.hpp"
#include "ir/lir/bounds.hpp"
#include "ir/whole_numbers.hpp"

namespace itc::c {
namespace {

/// The steps without their product, on a Cortex-M4.
constexpr Profile kSteps{.code_bytes = 1900, .stack_bytes = 200, .cycles_per_output = 300};

/// The linear layer from one state to its share of the gates.
lir::Program state_product(const Site& site) {
  const auto& op = std::get<lir::Recurrent>(site.node.op);
  const Quantizer whole_range{.min = INT16_MIN, .max = INT16_MAX, .bits = 16};
  const int64_t gates = std::ssize(op.bias);
  lir::Program program{.tensors = {{.shape = {op.hidden}, .quantizer = whole_range},
                                   site.input(1),
                                   {.shape = {gates}, .quantizer = whole_range}}};
  lir::Conv conv{.in_channels = op.hidden,
                 .out_channels = gates,
                 .pad_value = std::vector<int32_t>(op.hidden),
                 .bias = op.bias,
                 .multiplier = op.multiplier,
                 .shift = op.shift};
  const std::vector<lir::RowSum> rows = lir::row_sums(site.input(1), gates);
  for (int64_t g = 0; g < gates; ++g)
    conv.wide = conv.wide || !lir::conv_sum_fits_32_bits(program.tensors[0], rows[g], op.bias[g]);
  program.nodes.push_back({site.node.layer, std::move(conv), {0, 1}, {2}});
  return program;
}

std::string write_steps(Unit& unit, const Site& site, const Operands& operands, const Kernel& product,
                        int64_t code_bytes) {
  const Operands state{.input = [&](size_t i) { return i == 0 ? "h" : unit.constant(site.input(1).data); },
                       .outputs = {"q"},
                       .scratch = "scratch"};
  const std::string name = unit.define(
      "state_product", fill_template("state_product", {{"body", indented(product.write(unit, state))}}), 64);
  lir::KernelCall call = lir::portable_calls(site.program, site.node).front();
  call.header = "kernels/recurrent_steps.h";
  unit.include(call.header);
  const std::string text = fill_template(
      "recurrent", {{"product", name}, {"product_bytes", fmt::to_string(round_up(product.scratch_bytes, 4))}});
  call.kernel = unit.define("recurrent_on_layer", text, 0).substr(std::string_view("itc_").size());
  // The product has the weights, the biases and the multipliers.
  const auto& all = call.arguments;
  call.arguments = {all[0], all[2], all[3], all[4], all[7], all[8], all[9]};
  return write_call(unit, site, operands, call, code_bytes);
}

}  // namespace

void offer_recurrent(const Site& site, const std::function<std::vector<Kernel>(const Site&)>& target_kernels,
                     std::vector<Kernel>& kernels, double cycles, double code_size) {
  const auto* op = std::get_if<lir::Recurrent>(&site.node.op);
  if (op == nullptr || std::ranges::min(op->multiplier) < 0) return;
  const auto layer = std::make_shared<const lir::Program>(state_product(site));
  const int64_t code_bytes = std::llround(static_cast<double>(kSteps.code_bytes) * code_size);
  const int64_t step_cycles = std::llround(kSteps.cycles_per_output * cycles) * op->hidden;
  for (const Kernel& product : target_kernels({*layer, layer->nodes[0]})) {
    if (product.rows > 0) continue;
    kernels.push_back({.cycles = op->steps * op->batch * (product.cycles + step_cycles),
                       .flash_bytes = product.flash_bytes + code_bytes + site.input(2).bytes(),
                       .scratch_bytes = round_up(product.scratch_bytes, 4) + layer->tensors[2].bytes(),
                       .stack_bytes = product.stack_bytes + kSteps.stack_bytes,
                       .write = [site, layer, product, code_bytes](Unit& unit, const Operands& operands) {
                         return write_steps(unit, site, operands, product, code_bytes);
                       }});
  }
}

}  // namespace itc::c
