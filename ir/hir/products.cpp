#include "ir/hir/products.hpp"

#include <ATen/ATen.h>
#include <ATen/core/dispatch/Dispatcher.h>

namespace itc::hir {

at::Tensor apply_weights(const at::Tensor& x, const at::Tensor& weights, const at::Tensor& bias) {
  constexpr int64_t kFewestMacs = 4'000'000;
  if (x.numel() * weights.size(0) < kFewestMacs || x.numel() < 16 * x.size(-1)) return at::linear(x, weights, bias);
  // LibTorch hands convolutions to oneDNN, and so does this operator for products, though without a gradient.
  if (x.requires_grad() || weights.requires_grad()) {
    const at::Tensor image = x.reshape({1, -1, 1, x.size(-1)}).permute({0, 3, 1, 2});
    const at::Tensor y =
        at::mkldnn_convolution(image, weights.unsqueeze(2).unsqueeze(3), bias, {0, 0}, {1, 1}, {1, 1}, 1);
    std::vector<int64_t> shape = x.sizes().vec();
    shape.back() = weights.size(0);
    return y.permute({0, 2, 3, 1}).reshape(shape);
  }
  static const c10::OperatorHandle product =
      c10::Dispatcher::singleton().findSchemaOrThrow("mkldnn::_linear_pointwise", "");
  c10::Stack stack{x.contiguous(),
                   weights,
                   bias.defined() ? c10::IValue(bias) : c10::IValue(),
                   "none",
                   c10::List<std::optional<at::Scalar>>(),
                   ""};
  product.callBoxed(stack);
  return stack[0].toTensor();
}

}  // namespace itc::hir
