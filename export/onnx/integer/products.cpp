#include "export/onnx/integer/products.hpp"

#include <ATen/ATen.h>
#include <ATen/ExpandUtils.h>

#include <algorithm>
#include <limits>
#include <optional>

// Both operands are always unsigned bytes. On x86 without VNNI, ONNX Runtime's unsigned-by-signed products saturate at
// 16 bits, and it has no products of wider integers at all, so those are multiplied byte by byte.

namespace itc::onnx_export {
namespace {

/// How many products of two bytes are sure to fit int32.
constexpr int64_t kLongestSum = std::numeric_limits<int32_t>::max() / (255 * 255);

/// One byte of an operand. The operand less its zero point is the sum of `(bytes - zero_point) << shift`.
struct Digit {
  Term bytes;
  int64_t zero_point = 0;
  int shift = 0;

  [[nodiscard]] int64_t magnitude() const {
    return std::max(bytes.bounds.high - zero_point, zero_point - bytes.bounds.low);
  }
  [[nodiscard]] Id zero_point_id() const { return bytes.builder->scalar(static_cast<double>(zero_point), at::kByte); }
};

using Digits = std::vector<Digit>;

Digits digits_of(const Term& x, int64_t zero_point) {
  const int64_t base = std::min(x.bounds.low, zero_point);
  Term rest = x - base;
  int64_t zero = zero_point - base;
  Digits digits;
  for (int shift = 0;; shift += 8, zero >>= 8) {
    if (std::max(rest.bounds.high, zero) <= 255) {
      digits.push_back({rest.as(at::kByte), zero, shift});
      return digits;
    }
    const Term higher = rest >> 8;
    digits.push_back({(rest - (higher << 8)).assuming({0, 255}).as(at::kByte), zero & 255, shift});
    rest = higher;
  }
}

Digits digits_of(Builder& builder, const at::Tensor& weights) {
  const int bits = 8 * static_cast<int>(weights.element_size());
  // Flipping the sign bit adds half the range.
  const at::Tensor bytes = weights.contiguous().unsqueeze(-1).view(at::kByte);
  Digits digits;
  for (int shift = 0; shift < bits; shift += 8) {
    const int64_t zero = shift + 8 == bits ? 128 : 0;
    digits.push_back({Term::constant(builder, bytes.select(-1, shift / 8).bitwise_xor(zero)), zero, shift});
  }
  return digits;
}

/// Adds the sums of `depth` products that `op` gives for each pair of digits to the total.
void accumulate(std::optional<Term>& total, std::string_view op, const Digits& left, const Digits& right, int64_t depth,
                const Shape& shape, const std::vector<Attribute>& attributes = {}) {
  for (const Digit& a : left) {
    for (const Digit& b : right) {
      Builder& builder = *a.bytes.builder;
      const Id id = builder.add(op, {a.bytes.id, b.bytes.id, a.zero_point_id(), b.zero_point_id()}, attributes);
      const int64_t bound = a.magnitude() * b.magnitude() * depth;
      const Term part = Term{&builder, id, at::kInt, shape, {-bound, bound}} << (a.shift + b.shift);
      total = total ? *total + part : part;
    }
  }
}

/// `right` gives the digits of a range of rows of the other operand.
Term multiply(const Term& a, int64_t zero_point, const Shape& shape,
              const std::function<Digits(int64_t start, int64_t count)>& right) {
  const int64_t depth = a.shape.back();
  std::optional<Term> total;
  for (int64_t start = 0; start < depth; start += kLongestSum) {
    const int64_t count = std::min(kLongestSum, depth - start);
    const Digits left = digits_of(a.sliced(std::ssize(a.shape) - 1, start, count), zero_point);
    accumulate(total, "MatMulInteger", left, right(start, count), count, shape);
  }
  return *total;
}

bool is_pointwise(const lir::Window& window) {
  return window.kernel == 1 && window.stride == 1 && window.pad_before == 0 && window.output == window.input;
}

/// The sums of a convolution, channels last.
Term convolve(const lir::Conv& op, const IntegerSite& site) {
  const lir::Window& rows = op.rows;
  const lir::Window& columns = op.columns;
  const int64_t zero_point = site.zero_point(0);
  Term x = site.read(0, Shape{op.batch, rows.input, columns.input, op.in_channels});
  Shape pads{rows.pad_before, columns.pad_before, pad_after(rows), pad_after(columns)};
  const auto extent = [](const lir::Window& window) {
    const int64_t padded = window.pad_before + window.input + pad_after(window);
    return (padded - (window.kernel - 1) * window.dilation - 1) / window.stride + 1;
  };
  if (std::ranges::max(pads) > 0 && std::ranges::count(op.pad_value, zero_point) != std::ssize(op.pad_value)) {
    // Pad takes one value, so each channel is moved to where its own is zero, and back.
    const Term border = x.numbers(widened(op.pad_value));
    x = ((x - border).padded({0, pads[0], pads[1], 0}, {0, pads[2], pads[3], 0}, 0) + border)
            .assuming(x.bounds.joined(border.bounds));
    std::ranges::fill(pads, 0);
  }
  Digits left = digits_of(x, zero_point);
  for (Digit& digit : left) digit.bytes = digit.bytes.permuted({0, 3, 1, 2});

  const at::Tensor weights =
      site.elements(1).reshape({op.out_channels, rows.kernel, columns.kernel, -1}).permute({0, 3, 1, 2});
  const int64_t depth = weights[0].numel();
  const at::Tensor part_of_tap = at::arange(depth).div(kLongestSum, "floor").reshape(weights[0].sizes());
  std::optional<Term> total;
  for (int64_t part = 0; part * kLongestSum < depth; ++part) {
    accumulate(total, "ConvInteger", left, digits_of(site.builder, weights * part_of_tap.eq(part)),
               std::min(depth, kLongestSum), {op.batch, op.out_channels, extent(rows), extent(columns)},
               {{"strides", Shape{rows.stride, columns.stride}},
                {"dilations", Shape{rows.dilation, columns.dilation}},
                {"pads", pads},
                {"group", op.groups}});
  }
  return total->sliced(2, 0, rows.output).sliced(3, 0, columns.output).permuted({0, 2, 3, 1});
}

}  // namespace

int64_t pad_after(const lir::Window& window) {
  const int64_t reach = (window.output - 1) * window.stride + (window.kernel - 1) * window.dilation + 1;
  return std::max<int64_t>(0, reach - window.pad_before - window.input);
}

Term linear(const Term& x, int64_t zero_point, const at::Tensor& weights) {
  return multiply(x, zero_point, {x.shape[0], weights.size(0)}, [&](int64_t start, int64_t count) {
    return digits_of(*x.builder, weights.narrow(1, start, count).t());
  });
}

void write(const lir::Conv& op, const IntegerSite& site) {
  const int64_t positions = op.batch * op.rows.input * op.columns.input;
  Term sums = op.groups == 1 && is_pointwise(op.rows) && is_pointwise(op.columns)
                  ? linear(site.read(0, Shape{positions, op.in_channels}), site.zero_point(0),
                           site.elements(1).reshape({op.out_channels, op.in_channels}))
                  : convolve(op, site);
  sums = sums + sums.numbers(op.bias);
  site.finish(site.requantize(sums * sums.numbers(widened(op.multiplier)), op.shift));
}

void write(const lir::MatMul& op, const IntegerSite& site) {
  const auto with_batch = [](Shape batch, int64_t rows, int64_t columns) {
    batch.insert(batch.end(), {rows, columns});
    return batch;
  };
  const auto batch_of = [](const Term& matrices) { return Shape(matrices.shape.begin(), matrices.shape.end() - 2); };
  const auto operand = [&](size_t position, const lir::View& view, int64_t rows, int64_t columns) {
    const Term viewed = site.read(position, with_batch(op.batch, rows, columns), view);
    return viewed.expanded(with_batch(batch_of(viewed), rows, columns));
  };
  const Term a = operand(0, op.a, op.rows, op.depth);
  const Term b = operand(1, op.b, op.depth, op.columns);
  const Shape shape = with_batch(at::infer_size(batch_of(a), batch_of(b)), op.rows, op.columns);
  const Term sums = multiply(a, site.zero_point(0), shape, [&](int64_t start, int64_t count) {
    return digits_of(b.sliced(std::ssize(op.batch), start, count), site.zero_point(1));
  });
  site.finish(site.requantize(sums * op.multiplier, op.shift).expanded(with_batch(op.batch, op.rows, op.columns)));
}

}  // namespace itc::onnx_export
