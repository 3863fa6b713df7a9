// Fourier transforms and complex arithmetic. A complex tensor is a real one whose last axis holds the two parts.

#include <ATen/ATen.h>

#include "frontend/operators/table.hpp"

namespace itc::frontend {
namespace {

struct Complex {
  Value real;
  Value imaginary;  ///< Undefined for a real number.
};

Value operand_value(const Call& call, size_t position) {
  if (!call.arguments[position].isComplexDouble()) return call[position];
  const c10::complex<float> number(call.arguments[position].toComplexDouble());
  return at::tensor({number.real(), number.imag()});
}

Complex operand(const Call& call, size_t position) {
  const Value x = operand_value(call, position);
  if (!is_complex(call.arguments[position])) return {x};
  return {squeeze(slice(x, -1, 0, 1), -1), squeeze(slice(x, -1, 1, 1), -1)};
}

Value paired(const Call& call, const Complex& z) {
  Shape shape = call.shape();
  shape.back() = 1;
  return concat({expand(unsqueeze(z.real, -1), shape), expand(unsqueeze(z.imaginary, -1), shape)}, -1);
}

Value sum(Call& call) {
  const double gain = call.real("alpha", 1) * (call.name() == "sub" ? -1 : 1);
  const auto joined = [&](const Value& a, const Value& b) {
    return !b.defined() ? a : a.defined() ? a + scaled(b, gain) : scaled(b, gain);
  };
  const Complex a = operand(call, 0);
  const Complex b = operand(call, 1);
  return paired(call, {joined(a.real, b.real), joined(a.imaginary, b.imaginary)});
}

Value product(Call& call) {
  for (const size_t side : {0, 1}) {
    if (!is_complex(call.arguments[side])) return unsqueeze(call[side], -1) * operand_value(call, 1 - side);
  }
  const Complex a = operand(call, 0);
  const Complex b = operand(call, 1);
  return paired(call, {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real});
}

Value copy(Call& call) {
  if (!is_complex(call.arguments[0])) return paired(call, {call[0], 0.0});
  return call[0].shape() == call.shape() ? call[0] : operand(call, 0).real;
}

Value magnitude(Call& call) {
  const Value power = reduce(unary(call[0], hir::Function::Pow, 2), hir::Reduce::Kind::Sum, {-1});
  return unary(squeeze(power, -1), hir::Function::Sqrt);
}

/// A linear map along one axis of x, as the layer whose weights are what it makes of each unit vector.
template <class Transform>
Value along(const Value& x, bool has_pairs, int64_t axis, const Transform& transform) {
  const int64_t inputs = x.size(axis) * (has_pairs ? 2 : 1);
  check_resample_size(inputs, inputs);
  const at::Tensor units = at::eye(inputs);
  const at::Tensor images = transform(has_pairs ? at::view_as_complex(units.view({inputs, -1, 2})) : units);
  const at::Tensor columns = as_pairs(images);
  const int64_t last = x.rank() - (has_pairs ? 2 : 1);
  const Value moved = move_axis(x, axis, last);
  Shape shape = moved.example.sizes().slice(0, last).vec();
  Shape rows = shape;
  rows.push_back(inputs);
  shape.insert(shape.end(), columns.sizes().begin() + 1, columns.sizes().end());
  return move_axis(reshape(linear(reshape(moved, rows), columns.flatten(1).t()), shape), last, axis);
}

/// The last of the axes is the one on which real numbers enter or leave.
Value fourier(Call& call) {
  Shape axes = call.integers("dim");
  const int64_t norm = call.integer("normalization");
  const int64_t last = axes.back();
  const auto on_last = [&](const at::Tensor& units) { return call.run_with({{"self", units}, {"dim", Shape{1}}}); };
  const bool from_real = call.name() == "_fft_r2c";
  const bool forward = from_real || call.flag("forward");
  Value x = from_real ? along(call[0], false, last, on_last) : call[0];
  axes.pop_back();
  for (const int64_t axis : axes) {
    x = along(x, true, axis, [&](const at::Tensor& units) { return at::_fft_c2c(units, {1}, norm, forward); });
  }
  return from_real ? x : along(x, true, last, on_last);
}

/// One strided convolution with the windowed sines and cosines.
Value short_time_fourier(Call& call) {
  const int64_t length = call.integer("n_fft");
  supported_if(call.value("window").is_constant(), "its window must not depend on the input");
  check_resample_size(length, length);
  const at::Tensor kernels = as_pairs(call.run_with({{"self", at::eye(length)}})).reshape({length, 1, -1});
  const hir::Window window{{call.integer("hop_length", length / 4)}, {1}, {0}, {0}};
  const Value waves = reshape(call[0], {-1, 1, call[0].size(-1)});
  const Value bins = emit(hir::Conv{weights_from(kernels.permute({2, 1, 0}), {}), window}, {waves});
  return reshape(transpose(reshape(bins, {waves.size(0), -1, 2, bins.size(2)}), 2, 3), call.shape());
}

bool has_plain_frames(const Call& call) {
  return !call.flag("center") && !call.flag("align_to_window") && !is_complex(call.arguments[0]);
}

}  // namespace

bool is_complex(const c10::IValue& value) {
  if (value.isComplexDouble()) return true;
  return std::ranges::any_of(tensors_in(value), [](const at::Tensor& x) { return x.defined() && x.is_complex(); });
}

at::Tensor as_pairs(const at::Tensor& tensor) {
  return tensor.defined() && tensor.is_complex() ? at::view_as_real(tensor.resolve_conj()) : tensor;
}

Rules spectrum_rules() {
  return {
      {"stft(complex)", short_time_fourier, has_plain_frames},
      {"_fft_r2c(complex) _fft_c2c(complex) _fft_c2r(complex)", fourier},
      {"abs(complex)", magnitude},
      {"add(complex) sub(complex)", sum},
      {"mul(complex)", product},
      {"complex(complex)", [](Call& c) { return paired(c, {c[0], c[1]}); }},
      {"polar(complex)",
       [](Call& c) {
         return paired(c, {c[0] * unary(c[1], hir::Function::Cos), c[0] * unary(c[1], hir::Function::Sin)});
       }},
      {"_conj(complex)", [](Call& c) { return c[0] * at::tensor({1.0F, -1.0F}); }},
      {"clone(complex) _to_copy(complex)", copy},
  };
}

}  // namespace itc::frontend
