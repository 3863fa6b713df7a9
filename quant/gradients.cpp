#include "quant/gradients.hpp"

#include <ATen/ATen.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace itc::quant {

hir::Tensors gradients(const at::Tensor& loss, const hir::Tensors& of) {
  hir::Tensors slopes(of.size());
  if (loss.requires_grad() && !of.empty()) {
    slopes = torch::autograd::grad({loss}, of, {}, false, false, /*allow_unused=*/true);
  }
  for (size_t i = 0; i < of.size(); ++i) {
    slopes[i] = slopes[i].defined() ? slopes[i].nan_to_num(0, 0, 0) : at::zeros_like(of[i]);
  }
  return slopes;
}

at::Tensor Descent::add(const at::Tensor& start, double rate) {
  means_.push_back(at::zeros_like(start));
  powers_.push_back(at::zeros_like(start));
  rates_.push_back(rate);
  return parameters_.emplace_back(start.detach().clone().requires_grad_());
}

void Descent::freeze(const at::Tensor& parameter) {
  const auto found = std::ranges::find_if(parameters_, [&](const at::Tensor& each) { return each.is_same(parameter); });
  if (found == parameters_.end()) return;
  found->requires_grad_(false);
  const auto index = found - parameters_.begin();
  for (hir::Tensors* list : {&parameters_, &means_, &powers_}) list->erase(list->begin() + index);
  rates_.erase(rates_.begin() + index);
}

void Descent::step(const hir::Tensors& slopes) {
  constexpr double kMeanDecay = 0.9;
  constexpr double kPowerDecay = 0.99;
  const double schedule = (1 + std::cos(std::numbers::pi * taken_++ / steps_)) / 2;
  const double warm_up = std::sqrt(1 - std::pow(kPowerDecay, taken_)) / (1 - std::pow(kMeanDecay, taken_));
  const c10::NoGradGuard no_grad;
  for (size_t i = 0; i < parameters_.size(); ++i) {
    means_[i].lerp_(slopes[i], 1 - kMeanDecay);
    powers_[i].lerp_(slopes[i].square(), 1 - kPowerDecay);
    parameters_[i].addcdiv_(means_[i], powers_[i].sqrt().add_(1e-15), -rates_[i] * schedule * warm_up);
  }
}

}  // namespace itc::quant
