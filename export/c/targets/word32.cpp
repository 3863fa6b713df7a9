#include "export/c/targets/word32.hpp"

#include <algorithm>
#include <cmath>

#include "export/c/portable.hpp"
#include "ir/overloaded.hpp"

namespace itc::c {

void offer_word32(const Site& site, std::vector<Kernel>& kernels, double cycles, double code_size) {
  const auto is_word = [](const lir::Tensor& tensor) { return tensor.type() == lir::Type::Int32; };
  if (is_word(site.input()) || is_word(site.output())) return;
  const bool is_short = site.input().type() == lir::Type::Int8;
  const auto offer = [&](const std::string& file, Profile profile,
                         const std::function<void(lir::KernelCall&)>& adapt = {}) {
    profile.code_bytes = std::llround(static_cast<double>(profile.code_bytes) * code_size);
    profile.cycles_per_output *= cycles;
    kernels.push_back(variant_kernel(site, "word32_" + std::string(lir::name_of(site.node.op)),
                                     "kernels/word32/" + file, profile, adapt));
  };
  const auto offer_softmax = [&](const lir::Softmax& op) {
    const bool is_masked = site.node.inputs.size() > 3;
    const double cycles_per_output =
        (is_short ? 22 : 34) + (is_masked ? 8 : 0) + 150 / static_cast<double>(op.shape.back());
    const Profile profile{is_masked ? 1100 : 800, 160, cycles_per_output};
    offer("softmax.h", profile, [length = op.shape.back()](lir::KernelCall& call) {
      call.arguments.emplace_back(lir::KernelCall::Scratch{});
      call.scratch_bytes = 4 * length;
    });
  };
  std::visit(Overloaded{
                 offer_softmax,
                 [&](const lir::Add&) {
                   if (!is_word(site.input(1))) offer("binary.h", {380, 96, is_short ? 13.0 : 19.0});
                 },
                 [&](const lir::Multiply&) {
                   const lir::Type other = site.input(1).type();
                   if (other == lir::Type::Int8 || (is_short && other == lir::Type::Int16))
                     offer("binary.h", {380, 96, 16});
                 },
                 [&](const lir::Rescale&) { offer("unary.h", {220, 64, 18}); },
                 [&](const lir::Table& op) {
                   if (op.step_bits <= 14) offer("unary.h", {is_short ? 200 : 440, 48, is_short ? 7.0 : 17.0});
                 },
                 [&](const lir::Normalize& op) {
                   if (op.length < 32768) offer("normalize.h", {900, 192, 36});
                 },
                 [](const auto&) {},
             },
             site.node.op);
}

}  // namespace itc::c
