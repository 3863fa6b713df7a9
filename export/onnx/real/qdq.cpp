#include <ATen/ATen.h>

#include <algorithm>
#include <limits>

#include "export/onnx/real/dialect.hpp"
#include "export/onnx/real/formula.hpp"
#include "ir/hir/integers.hpp"

namespace itc::onnx_export {
namespace {

/// The ONNX type that holds a quantizer's integers, each raised by `offset`.
struct Storage {
  at::ScalarType type = at::kInt;
  int64_t offset = 0;
  int64_t min = std::numeric_limits<int32_t>::min();  ///< Where the type saturates, before the offset; likewise max.
  int64_t max = std::numeric_limits<int32_t>::max();

  [[nodiscard]] bool is_byte() const { return at::elementSize(type) == 1; }
};

Storage storage_for(const Quantizer& quantizer, bool is_signed) {
  const int64_t low = std::min(quantizer.min, quantizer.zero_point);
  const int64_t high = std::max(quantizer.max, quantizer.zero_point);
  if (is_signed) {
    if (low >= -128 && high <= 127) return {at::kChar, 0, -128, 127};
    if (low >= -32768 && high <= 32767) return {at::kShort, 0, -32768, 32767};
  } else {
    if (high - low <= 255) return {at::kByte, -low, low, low + 255};
    if (high - low <= 65535) return {at::kUInt16, -low, low, low + 65535};
  }
  return {.offset = -int64_t{quantizer.zero_point}};  // ONNX allows int32 no zero point.
}

class Qdq final : public Dialect {
 public:
  Qdq(Builder& builder, bool is_symmetric, bool only_for_vnni)
      : builder_(builder), is_symmetric_(is_symmetric), only_for_vnni_(only_for_vnni) {}

  Id round(Id x, const Quantizer& quantizer, const hir::Clamp& clamp) override {
    const Storage storage = storage_for(quantizer, is_symmetric_);
    const int32_t low = quantizer.quantize(clamp.low);
    const int32_t high = quantizer.quantize(clamp.high);
    if (low == storage.min && high == storage.max) return carry(x, quantizer);
    if (storage.type == at::kChar && quantizer.min == storage.min && quantizer.max == storage.max) {
      // ONNX Runtime fuses neither a Relu before a signed quantizer nor a Clip after it, so the writer gets its own.
      return carry(clamp_real(builder_, carry(x, quantizer), clamp.low, clamp.high), quantizer);
    }
    if (storage.is_byte()) return clipped(x, quantizer, clamp);
    // ONNX Runtime cannot clip 16-bit integers.
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    return carry(clamp_real(builder_, x, low == storage.min ? -kInfinity : quantizer.dequantize(low),
                            high == storage.max ? kInfinity : quantizer.dequantize(high)),
                 quantizer);
  }

  Id round_again(Id x, const Quantizer& quantizer, const hir::Clamp& clamp) override {
    // ONNX Runtime merges two pairs in a row into one with a new scale, which the next layer's integer bias then does
    // not match. A Clip keeps them apart.
    const bool may_fuse = storage_for(quantizer, is_symmetric_).is_byte();
    return may_fuse ? clipped(x, quantizer, clamp) : round(x, quantizer, clamp);
  }

  Id carry(Id x, const Quantizer& quantizer) override {
    const Storage storage = storage_for(quantizer, is_symmetric_);
    return dequantize(quantize(x, quantizer, storage), quantizer, storage);
  }

  // ONNX Runtime's fused QLinearSoftmax overflows where the steps are fine for the length, and wraps signed results
  // instead of saturating them. An operator that changes nothing keeps it from fusing.
  Id before_rounding_shares(Id shares, const Quantizer& quantizer, int64_t length) override {
    constexpr double kMostStepsPerElement = 140;
    const Storage storage = storage_for(quantizer, is_symmetric_);
    const bool overflows = kMostStepsPerElement * static_cast<double>(length) * quantizer.scale < 1;
    return storage.is_byte() && (is_symmetric_ || overflows) ? builder_.add("Abs", {shares}) : shares;
  }

  // ONNX Runtime turns int8 activations into uint8, whose products with int8 can saturate, unless their zero point is
  // implicit. Its other passes misread an implicit one, so it stands only directly before the product.
  Id before_product(Id x, const Quantizer& quantizer) override {
    const Storage storage = storage_for(quantizer, is_symmetric_);
    if (storage.type != at::kChar || only_for_vnni_) return x;
    std::vector<Id> inputs = operands(quantize(x, quantizer, storage), quantizer, storage);
    inputs.pop_back();
    return builder_.add("DequantizeLinear", inputs);
  }

  Id constant(const at::Tensor& values, const Quantizer& quantizer) override {
    const Storage storage = storage_for(quantizer, is_symmetric_);
    return dequantize(builder_.constant(stored(values, quantizer, storage)), quantizer, storage);
  }

  Id look_up(const at::Tensor& table, const Quantizer& quantizer, Id indices, int64_t axis) override {
    const Storage storage = storage_for(quantizer, /*is_signed=*/true);
    const Id integers = builder_.constant(stored(table, quantizer, storage), "weight");
    return dequantize(builder_.add("Gather", {integers, indices}, {{"axis", axis}}), quantizer, storage);
  }

  Id weights(const hir::Weights& weights) override {
    const bool is_byte = weights.grid->min >= -128 && weights.grid->max <= 127;
    if (!is_byte) builder_.need_opset(21);
    const at::Tensor integers = hir::integer_weights(weights).to(is_byte ? at::kChar : at::kShort);
    return dequantize_rows(integers, at::tensor(weights.grid->scales), "weight");
  }

  // Without VNNI, ONNX Runtime adds pairs of uint8 by int8 products in 16 bits.
  Factors dense_factors(Id x, const Quantizer& input, const hir::Weights& dense) override {
    const Storage storage = storage_for(input, is_symmetric_);
    const int64_t largest_input = std::max(input.max, input.zero_point) - storage.min;
    const int64_t largest_weight = std::max(-dense.grid->min, dense.grid->max);
    const bool saturates = storage.is_byte() && largest_weight <= 128 &&
                           2 * largest_input * largest_weight > std::numeric_limits<int16_t>::max();
    if (!saturates || only_for_vnni_) return {x, weights(dense)};
    // Those who ask for signed activations want signed weights too.
    return is_symmetric_ ? Factors{before_product(x, input), weights(dense)} : Factors{x, made_unsigned(dense)};
  }

  Id bias(const hir::Weights& weights, float input_scale) override {
    at::Tensor integers = hir::integer_bias(weights, input_scale);
    at::Tensor scales = at::tensor(weights.grid->scales) * input_scale;
    if (integers.abs().max().item<int64_t>() > std::numeric_limits<int32_t>::max()) {
      // Beside 16-bit operands a bias can exceed int32. ONNX Runtime would round a float one to int32 regardless, so
      // it keeps a float's 24 bits at a scale of its own.
      const at::Tensor own = weights.bias.abs() / (1 << 24);
      scales = at::maximum(scales, own);
      integers = (weights.bias.to(at::kDouble) / scales).round();
    }
    return dequantize_rows(integers.to(at::kInt), scales, "bias");
  }

 private:
  static at::Tensor stored(const at::Tensor& values, const Quantizer& quantizer, const Storage& storage) {
    return (hir::quantize(values, quantizer) + storage.offset).to(storage.type);
  }

  std::vector<Id> operands(Id x, const Quantizer& quantizer, const Storage& storage) {
    if (at::elementSize(storage.type) == 2) builder_.need_opset(21);
    return {x, builder_.constant(at::scalar_tensor(quantizer.scale, at::kFloat), "scale"),
            builder_.constant(at::scalar_tensor(quantizer.zero_point + storage.offset, storage.type), "zero_point")};
  }

  Id quantize(Id x, const Quantizer& quantizer, const Storage& storage) {
    if (storage.type != at::kInt) return builder_.add("QuantizeLinear", operands(x, quantizer, storage));
    const Id steps = builder_.add("Round", {builder_.add("Div", {x, builder_.scalar(quantizer.scale)})});
    constexpr double kLargestFloatInInt32 = 0x1p31 - 128;
    return builder_.cast(clamp_real(builder_, steps, -0x1p31, kLargestFloatInInt32), at::kInt);
  }

  Id dequantize(Id integers, const Quantizer& quantizer, const Storage& storage) {
    return builder_.add("DequantizeLinear", operands(integers, quantizer, storage));
  }

  Id clipped(Id x, const Quantizer& quantizer, const hir::Clamp& clamp) {
    const Storage storage = storage_for(quantizer, is_symmetric_);
    const auto limit = [&](float real) {
      return builder_.scalar(static_cast<double>(quantizer.quantize(real) + storage.offset), storage.type);
    };
    const Id integers = builder_.add("Clip", {quantize(x, quantizer, storage), limit(clamp.low), limit(clamp.high)});
    return dequantize(integers, quantizer, storage);
  }

  /// ONNX Runtime folds a pair of quantizers into a constant only with an operator between them.
  Id made_unsigned(const hir::Weights& dense) {
    const Id reals = builder_.reshape(weights(dense), dense.values.sizes().vec());
    const at::Tensor scales = at::tensor(dense.grid->scales);
    const at::Tensor middle = at::scalar_tensor(128, at::kByte);
    const Id integers = by_rows("QuantizeLinear", reals, scales, middle, "weight");
    return by_rows("DequantizeLinear", integers, scales, middle, "weight");
  }

  Id dequantize_rows(const at::Tensor& integers, const at::Tensor& row_scales, std::string_view role) {
    const Id values = builder_.constant(integers, role);
    return by_rows("DequantizeLinear", values, row_scales, at::zeros({}, integers.options()), role);
  }

  Id by_rows(std::string_view op, Id x, const at::Tensor& row_scales, const at::Tensor& zero_point,
             std::string_view role) {
    const at::Tensor scales = row_scales.squeeze();
    const std::vector<Id> inputs{x, builder_.constant(scales, fmt::format("{}_scale", role)),
                                 builder_.constant(zero_point.expand(scales.sizes()), "zero_point")};
    return scales.dim() == 0 ? builder_.add(op, inputs) : builder_.add(op, inputs, {{"axis", 0}});
  }

  Builder& builder_;
  bool is_symmetric_;
  bool only_for_vnni_;
};

}  // namespace

std::unique_ptr<Dialect> make_qdq_dialect(Builder& builder, const hir::Graph& graph, bool only_for_vnni) {
  const bool is_symmetric = std::ranges::all_of(graph.values, [](const hir::Value& value) {
    return value.type != at::kFloat || !value.quantizer || value.quantizer->zero_point == 0;
  });
  return std::make_unique<Qdq>(builder, is_symmetric, only_for_vnni);
}

}  // namespace itc::onnx_export
