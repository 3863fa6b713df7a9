// Fourier transforms and complex arithmetic. Each ends in a real tensor, since other operators take no complex ones.

#include <ATen/ATen.h>

#include "fuzz/generators/generators.hpp"

namespace itc::fuzz {
namespace {

constexpr double kRare = 0.1;

void make_real(Growth& g, Ref z) { g.call("clone", {g.call(g.coin() ? "abs" : "view_as_real", {z})}); }

Ref complex_from(Growth& g, Ref x) { return g.call("complex", {x, g.tensor(g.shape(x))}); }

void short_time_fourier(Growth& g) {
  const int64_t length = g.pick({4, 8});
  const Ref window = g.constant(at::hann_window(length));
  make_real(g, g.call("stft", {g.operand(1, 2), length, g.integer(1, 4), length, window, g.coin(), true, true}));
}

}  // namespace

void add_spectra(Registry& registry) {
  add_torch(registry, "stft", kRare, short_time_fourier);
  registry.add({"rfft", "torch.fft.rfft", kRare, [](Growth& g) {
                  const Ref x = g.operand();
                  make_real(g, g.call("_fft_r2c", {x, Shape{g.axis(x)}, g.integer(0, 2), g.coin()}));
                }});
  add_torch(registry, "polar", kRare, [](Growth& g) {
    const Ref x = g.operand();
    make_real(g, g.call("polar", {g.tensor(g.shape(x)), x}));
  });
  add_torch(registry, "complex", kRare, [](Growth& g) {
    const Ref x = g.operand();
    const Ref a = g.call("clone", {g.call("_conj", {complex_from(g, x)})});
    const Ref product = g.call("mul.Tensor", {a, complex_from(g, x)});
    g.call("abs", {g.call(g.pick({"add.Tensor", "sub.Tensor"}), {product, a})});
  });
}

}  // namespace itc::fuzz
