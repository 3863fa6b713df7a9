// The quantizers that training left in a QDQ, QCDQ or QONNX file. They keep their scales.

#include <ATen/ATen.h>

#include "frontend/readers/onnx/operation.hpp"
#include "scaling/int_range.hpp"

namespace itc::frontend::onnx_import {
namespace {

using Op = const Operation&;
using X = const at::Tensor&;

constexpr int64_t kMaxBits = 16;
constexpr int64_t kMaxLevels = int64_t{1} << kMaxBits;

/// Its tensors broadcast against the reals.
struct Grid {
  at::Tensor scale;
  at::Tensor zero_point;
  Limits limits;
};

bool is_uniform(X values) { return values.eq(values.flatten()[0]).all().is_nonzero(); }

bool can_be_kept(const Grid& grid) {
  return grid.limits.max - grid.limits.min < kMaxLevels && grid.zero_point.abs().lt(kMaxLevels).all().is_nonzero() &&
         grid.zero_point.round().equal(grid.zero_point) && grid.scale.gt(0).all().is_nonzero() &&
         grid.scale.isfinite().all().is_nonzero();
}

/// Tells the tracer that reals which lie on the grid were trained for it.
at::Tensor on_grid(Op op, X reals, const Grid& grid) {
  if (!can_be_kept(grid)) return reals;
  const auto least = grid.zero_point.min().item<int64_t>();
  const auto most = grid.zero_point.max().item<int64_t>();
  const auto [min, max] = grid.limits;
  if (!op.tracer.depends_on_input(reals)) {
    op.tracer.set_grid(reals, {grid.scale, static_cast<int32_t>(min - most), static_cast<int32_t>(max - least)});
    return reals;
  }
  if (!is_uniform(grid.scale) || least != most || least < min || least > max) return reals;
  return at::fake_quantize_per_tensor_affine(reals, grid.scale.flatten()[0].item<double>(), least, min, max);
}

at::Tensor dequantized(X integers, const Grid& grid) { return (integers - grid.zero_point) * grid.scale; }

at::Tensor rounded(X steps, const std::string& mode) {
  if (mode == "FLOOR") return steps.floor();
  if (mode == "CEIL") return steps.ceil();
  if (mode == "DOWN" || mode == "ROUND_TO_ZERO") return steps.trunc();
  if (mode == "UP") return steps.sign() * steps.abs().ceil();
  if (mode == "HALF_UP") return steps.sign() * (steps.abs() + 0.5).floor();
  if (mode == "HALF_DOWN") return steps.sign() * (steps.abs() - 0.5).ceil();
  if (mode == "ROUND" || mode == "HALF_EVEN") return steps.round();
  throw UserError("the rounding mode {:?} is not known", mode);
}

/// Whether one of our quantizers does the same as rounding x to the nearest point of the grid.
bool is_one_quantizer(Op op, X x, const Grid& grid) {
  if (!op.tracer.depends_on_input(x) || !can_be_kept(grid) || !is_uniform(grid.scale)) return false;
  const auto zero = grid.zero_point.flatten()[0].item<int64_t>();
  return is_uniform(grid.zero_point) && zero >= grid.limits.min && zero <= grid.limits.max;
}

/// The scale or the zero point of QuantizeLinear or DequantizeLinear: one, one for each position, or one for each
/// block.
at::Tensor spread(Op op, size_t input) {
  if (!op.has(input)) return at::zeros({});
  const at::Tensor values = op.constant(input).to(at::kFloat);
  if (values.numel() == 1) return values.reshape({});
  const int64_t axis = op.axis(1);
  if (!op.flag("block_size")) return along(values, axis, op[0]);
  return values.index_select(axis, at::floor_divide(at::arange(op[0].size(axis)), op.integer("block_size")));
}

Datum quantize(Op op) {
  constexpr int64_t kUint8 = 2;
  const int64_t code = op.flag("output_dtype") ? op.integer("output_dtype") : kUint8;
  const std::optional<Limits> limits = op.has(2) ? op.inputs[2].limits : limits_of(code);
  op.supported_if(limits.has_value(), "a type that is no integer of up to 16 bits");
  const at::Tensor scale = spread(op, 1);
  const at::Tensor zero_point = spread(op, 2);
  // The nodes for these integers are dropped again if only DequantizeLinear reads them.
  const at::Tensor integers = ((op[0] / scale).round() + zero_point).clamp(limits->min, limits->max);
  Datum result = integers.to(op.has(2) ? op[2].scalar_type() : scalar_type(code));
  result.limits = limits;
  result.quantized_from = {op[0], scale, zero_point};
  return result;
}

/// Integers that have been moved about no longer say how they were clipped, but their type does.
Limits limits_of_type(at::ScalarType type) {
  if (type == at::kByte) return {0, UINT8_MAX};
  if (type == at::kChar) return {INT8_MIN, INT8_MAX};
  return type == at::kShort ? Limits{INT16_MIN, INT16_MAX} : Limits{INT32_MIN, INT32_MAX};
}

at::Tensor dequantize(Op op) {
  const Grid grid{spread(op, 1), spread(op, 2), op.inputs.at(0).limits.value_or(limits_of_type(op[0].scalar_type()))};
  const Tensors& source = op.inputs[0].quantized_from;
  const bool is_round_trip = !source.empty() && source[1].equal(grid.scale) && source[2].equal(grid.zero_point);
  if (is_round_trip && is_one_quantizer(op, source[0], grid)) return on_grid(op, source[0], grid);
  return on_grid(op, dequantized(op[0].to(at::kFloat), grid), grid);
}

int64_t bits_of(Op op, size_t input) {
  const Shape bits = op.integers("", input);
  op.supported_if(!bits.empty() && std::ranges::min(bits) == std::ranges::max(bits), "several bit widths");
  op.valid_if(bits[0] >= 1 && bits[0] <= 32, "bit width");
  return bits[0];
}

Limits qonnx_limits(Op op, int64_t bits, bool narrow_by_default) {
  const bool is_signed = op.flag("signed", true);
  const bool is_narrow = op.flag("narrow", narrow_by_default);
  return {min_int(is_signed, is_narrow, bits), max_int(is_signed, is_narrow, bits)};
}

std::string rounding_mode(Op op, const char* otherwise) {
  std::string mode = op.text("rounding_mode", otherwise);
  std::ranges::transform(mode, mode.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return mode;
}

at::Tensor signs(X x) { return at::where(x >= 0, at::ones({}), -1); }

at::Tensor qonnx_quant(Op op) {
  const int64_t bits = bits_of(op, 3);
  const bool is_bipolar = bits == 1 && op.flag("signed", true);
  const Grid grid{op.constant(1), op.constant(2).to(at::kFloat),
                  is_bipolar ? Limits{-1, 1} : qonnx_limits(op, bits, true)};
  const std::string mode = rounding_mode(op, "ROUND");
  const bool is_nearest = !is_bipolar && (mode == "ROUND" || mode == "HALF_EVEN");
  if (is_nearest && is_one_quantizer(op, op[0], grid)) return on_grid(op, op[0], grid);
  const at::Tensor steps = op[0] / grid.scale + grid.zero_point;
  const at::Tensor integers = is_bipolar ? signs(steps) : rounded(steps.clamp(grid.limits.min, grid.limits.max), mode);
  return on_grid(op, dequantized(integers, grid), grid);
}

/// Drops low bits. The first version takes (x, scale, zero point, bits in, bits out), the second an output scale too.
at::Tensor qonnx_truncate(Op op) {
  const at::Tensor& scale = op.constant(1);
  const at::Tensor& zero_point = op.constant(2);
  const at::Tensor integers = (op[0] / scale + zero_point).round();
  const std::string mode = rounding_mode(op, "FLOOR");
  if (!op.has(5)) return (rounded(integers * std::exp2(bits_of(op, 4) - bits_of(op, 3)), mode) - zero_point) * scale;
  const at::Tensor step = (op.constant(4) / scale).log2().round().exp2();
  const Grid grid{op[4], zero_point / step, qonnx_limits(op, bits_of(op, 5), false)};
  return on_grid(op, dequantized(rounded((integers / step).clamp(grid.limits.min, grid.limits.max), mode), grid), grid);
}

}  // namespace

Spellings quantizer_spellings() {
  return {
      {"QuantizeLinear com.microsoft.QuantizeLinear", quantize},
      {"DequantizeLinear com.microsoft.DequantizeLinear", dequantize},
      {"Quant IntQuant", qonnx_quant},
      {"BipolarQuant",
       [](Op op) { return on_grid(op, signs(op[0]) * op[1], {op.constant(1), at::zeros({}), {-1, 1}}); }},
      {"Trunc", qonnx_truncate},
  };
}

}  // namespace itc::frontend::onnx_import
