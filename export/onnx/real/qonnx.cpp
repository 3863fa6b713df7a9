#include <ATen/ATen.h>

#include <algorithm>
#include <bit>

#include "export/onnx/model_file.hpp"
#include "export/onnx/real/dialect.hpp"
#include "export/onnx/real/formula.hpp"
#include "ir/hir/evaluate.hpp"
#include "scaling/int_range.hpp"

namespace itc::onnx_export {
namespace {

/// The integers of a Quant node.
struct Range {
  int bits = 0;
  bool is_signed = true;
  bool is_narrow = false;

  [[nodiscard]] int64_t min() const { return min_int(is_signed, is_narrow, bits); }
  [[nodiscard]] int64_t max() const { return max_int(is_signed, is_narrow, bits); }
};

/// The smallest range that holds low..high. It has two bits at least, since one signed bit means -1 or 1 to QONNX.
Range range_for(int64_t low, int64_t high) {
  const bool is_signed = low < 0;
  const int magnitude_bits = std::bit_width(static_cast<uint64_t>(std::max(high, -low - 1)));
  Range narrow{std::max(2, magnitude_bits + (is_signed ? 1 : 0)), is_signed, true};
  narrow.is_narrow = narrow.min() == low && narrow.max() == high;
  return narrow;
}

class Qonnx final : public Dialect {
 public:
  explicit Qonnx(Builder& builder) : builder_(builder) {}

  Id round(Id x, const Quantizer& quantizer, const hir::Clamp& clamp) override {
    // FINN wants a zero point of 0: signed integers for a symmetric range, and unsigned ones after a Relu.
    const int64_t offset = quantizer.zero_point == 0 ? 0 : -int64_t{quantizer.min};
    const Range range = range_for(quantizer.min + offset, quantizer.max + offset);
    float low = clamp.low;
    float high = clamp.high;
    if (range.min() < quantizer.min + offset) low = std::max(low, quantizer.dequantize(quantizer.min));
    if (range.max() > quantizer.max + offset) high = std::min(high, quantizer.dequantize(quantizer.max));
    return quant(clamp_real(builder_, x, low, high), at::scalar_tensor(quantizer.scale, at::kFloat),
                 quantizer.zero_point + offset, range);
  }

  Id round_again(Id x, const Quantizer& quantizer, const hir::Clamp& clamp) override {
    return round(x, quantizer, clamp);
  }

  Id carry(Id x, const Quantizer& /*quantizer*/) override { return x; }

  Id constant(const at::Tensor& values, const Quantizer& quantizer) override {
    return round(builder_.constant(hir::fake_quantize(values, quantizer)), quantizer, {});
  }

  Id look_up(const at::Tensor& table, const Quantizer& quantizer, Id indices, int64_t axis) override {
    return builder_.add("Gather", {constant(table, quantizer), indices}, {{"axis", axis}});
  }

  Id weights(const hir::Weights& weights) override {
    const at::Tensor scales = hir::along_rows(at::tensor(weights.grid->scales), weights.values);
    const Id values = builder_.constant(hir::integer_weights(weights) * scales, "weight");
    return quant(values, scales.numel() == 1 ? scales.squeeze() : scales, 0,
                 range_for(weights.grid->min, weights.grid->max));
  }

  Id bias(const hir::Weights& weights, float input_scale) override {
    const at::Tensor integers = hir::integer_bias(weights, input_scale);
    const at::Tensor scales = at::tensor(weights.grid->scales) * input_scale;
    const Id values = builder_.constant((integers.to(at::kDouble) * scales).to(at::kFloat), "bias");
    const bool fits = integers.abs().max().item<int64_t>() <= max_int(true, false, 32);
    return fits ? quant(values, scales.squeeze(), 0, {.bits = 32}) : values;
  }

 private:
  Id quant(Id x, const at::Tensor& scale, int64_t zero_point, const Range& range) {
    return builder_.add(
        kQonnxQuant,
        {x, builder_.constant(scale, "scale"), builder_.scalar(static_cast<double>(zero_point)),
         builder_.scalar(range.bits)},
        {{"signed", int64_t{range.is_signed}}, {"narrow", int64_t{range.is_narrow}}, {"rounding_mode", "ROUND"}});
  }

  Builder& builder_;
};

}  // namespace

std::unique_ptr<Dialect> make_qonnx_dialect(Builder& builder) { return std::make_unique<Qonnx>(builder); }

}  // namespace itc::onnx_export
