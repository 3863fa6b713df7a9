#pragma once

// The integer operators. Their arithmetic is the contract that the interpreter, the C and the integer ONNX all meet
// bit for bit. In the formulas:
//   - arithmetic is exact, and `>>` rounds down; the verifier proves that nothing leaves 64 bits;
//   - round_shift(v, s) = (v + ((1 << s) >> 1)) >> s;
//   - zx is the zero point of tensor x, and clamp() limits to the output quantizer's min and max;
//   - requantize(v, m, s) = clamp(round_shift(v * m, s) + zy).
// A tensor is a flat array. An operator without a View reads and writes whole, dense, row-major tensors.

#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/shape.hpp"

namespace itc::lir {

/// Reads element `offset + sum(index[k] * strides[k])` of an input. A stride of 0 broadcasts; none is negative.
struct View {
  int64_t offset = 0;
  Shape strides;
  bool operator==(const View&) const = default;
};

/// One spatial axis of a sliding window. Output o reads inputs `o * stride - pad_before + k * dilation`, k < kernel.
/// Positions outside 0..input-1 are padding.
struct Window {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  bool operator==(const Window&) const = default;
};

/// A tensor seen as [outer][length][inner], for operators that work along the middle axis.
struct Axis {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

/// Convolution, which also covers depthwise, 1-D (one row) and linear layers (one row of 1x1 windows).
/// Inputs: x [batch][rows][columns][in_channels], constant w [out_channels][rows][columns][in_channels / groups].
///   y[c] = requantize(bias[c] + sum(w * (x - zx)), multiplier[c], shift)
/// For outputs of up to 8 bits a multiplier has at most 15 significant bits, and the shift is at least 33 wherever the
/// largest multiplier is below a quarter: small cores then need one high multiply, or two short ones.
struct Conv {
  static constexpr std::string_view kName = "conv";
  int64_t batch = 1;
  Window rows;
  Window columns;
  int64_t in_channels = 1;
  int64_t out_channels = 1;
  int64_t groups = 1;
  std::vector<int32_t> pad_value;  ///< Per input channel: the stored integer that padding reads as.
  std::vector<int64_t> bias;
  std::vector<int32_t> multiplier;  ///< Not negative.
  int shift = 0;
  bool wide = false;  ///< If false, the sum with or without zx, in any order, fits 32 bits for any x of its type.
};

/// Inputs: a viewed as [batch...][rows][depth], b viewed as [batch...][depth][columns]. Multiplier and `wide` as Conv.
///   y = requantize(sum((a - za) * (b - zb)), multiplier, shift)
struct MatMul {
  static constexpr std::string_view kName = "matmul";
  Shape batch;
  int64_t rows = 1;
  int64_t depth = 1;
  int64_t columns = 1;  ///< With one column this is a matrix-vector product, which has a kernel of its own.
  View a;
  View b;
  int32_t multiplier = 1;
  int shift = 0;
  bool wide = false;
};

/// y = clamp((a * multiplier_a + b * multiplier_b + offset) >> shift). The offset holds zero points and rounding.
/// With 8-bit inputs and output, the multipliers fit 16 bits and the whole sum fits 32.
struct Add {
  static constexpr std::string_view kName = "add";
  Shape shape;
  View a;
  View b;
  int32_t multiplier_a = 1;
  int32_t multiplier_b = 1;
  int64_t offset = 0;
  int shift = 0;
};

/// y = requantize((a - za) * (b - zb), multiplier, shift)
struct Multiply {
  static constexpr std::string_view kName = "multiply";
  Shape shape;
  View a;
  View b;
  int32_t multiplier = 1;
  int shift = 0;
};

/// y = clamp(round_shift((a - za) * multiplier / d, shift) + zy), where d = b - zb, or 1 if that is 0, and the division
/// rounds toward zero.
struct Divide {
  static constexpr std::string_view kName = "divide";
  Shape shape;
  View a;
  View b;
  int64_t multiplier = 1;
  int shift = 0;
};

/// y = clamp((x * multiplier[i] + offset[i]) >> shift), where i runs along the axis.
struct Rescale {
  static constexpr std::string_view kName = "rescale";
  Axis axis;
  std::vector<int32_t> multiplier;
  std::vector<int64_t> offset;
  int shift = 0;
};

/// Inputs: x, and a constant table t of y's type. With d = min(max(x, first), last) - first, i = d >> step_bits and
/// f = d - (i << step_bits):
///   y = t[i] if step_bits is 0, else t[i] + round_shift((t[i + 1] - t[i]) * f, step_bits)
struct Table {
  static constexpr std::string_view kName = "table";
  int32_t first = 0;
  int32_t last = 0;
  int step_bits = 0;  ///< 0 for an 8-bit x.
};

/// Input: x [batch][rows][columns][channels]. Padding takes no part.
///   Max: y = clamp(max(x)), where x and y have one type. Sum: y = requantize(sum(x - zx), multiplier, shift).
struct Pool {
  static constexpr std::string_view kName = "pool";
  enum class Kind : uint8_t { Max, Sum };
  Kind kind = Kind::Max;
  int64_t batch = 1;
  Window rows;
  Window columns;
  int64_t channels = 1;
  int32_t multiplier = 1;
  int shift = 0;
};

/// A weighted sum of `taps` neighbours along an axis: interpolation, and averages over uneven windows.
///   y[o] = requantize(sum((x[first[o] + t] - zx) * weights[o * taps + t]), multiplier, shift)
struct Resample {
  static constexpr std::string_view kName = "resample";
  Axis axis;
  int64_t taps = 1;
  std::vector<int32_t> first;  ///< One per output position, at most axis.length - taps.
  std::vector<int16_t> weights;
  int32_t multiplier = 1;
  int shift = 0;
};

/// Sum: y = requantize(sum(x - zx), multiplier, shift). Max, Min: y = clamp(max(x)) or clamp(min(x)), in x's type.
/// ArgMax, ArgMin: the first such position, as int32.
struct Reduce {
  static constexpr std::string_view kName = "reduce";
  enum class Kind : uint8_t { Sum, Max, Min, ArgMax, ArgMin };
  Kind kind = Kind::Sum;
  Axis axis;
  int32_t multiplier = 1;
  int shift = 0;
};

/// Softmax along the last axis of `shape`. Inputs: x; constant int32 tables `low` and `high`; optionally a viewed mask.
/// Elements whose mask is 0 take no part and have e = 0. For the others, with d = max(x) - x:
///   e = low[d] for an 8-bit x, else round_shift(low[d & 255] * high[d >> 8], exp_bits)
///   y = requantize(e, numerator / max(sum(e), 1), shift)
/// low[0] and high[0] are 1 << exp_bits, and both sum(e) and numerator >> exp_bits are below 2^31.
struct Softmax {
  static constexpr std::string_view kName = "softmax";
  Shape shape;
  View mask;
  int exp_bits = 15;
  int64_t numerator = 1;
  int shift = 0;
};

/// Layer and RMS normalization of each row of x [rows][length], with f = 7 for an 8-bit x and 0 otherwise:
///   centre = centered ? floor(((sum(x) << f) + length / 2) / length) : zx << f
///   d = (x << f) - centre
///   v = sum(d * d) + epsilon
///   r = (1 << 46) / floor(sqrt(v << 2k)), for the k that puts v << 2k in [2^60, 2^62)
///   t = round_shift(d * r, 24 - k), or (d * r) << (k - 24) for k above 24: about d / sqrt(v) with 22 fraction bits
///   y = clamp((t * multiplier[i] + offset[i]) >> shift)
struct Normalize {
  static constexpr std::string_view kName = "normalize";
  static constexpr int kFractionBits = 22;
  int64_t rows = 1;
  int64_t length = 1;
  bool centered = true;
  int64_t epsilon = 1;              ///< At least 1.
  std::vector<int32_t> multiplier;  ///< One for all, or one per element of a row; likewise the offset.
  std::vector<int64_t> offset;
  int shift = 0;
};

/// Inputs: x, and int32 indices viewed as [axis.outer][count][axis.inner]. y[o][j][i] = x[o][index[o][j][i]][i].
/// An index outside 0..axis.length-1 stops the run with an error; with `from_end`, -1 is the last position, and so on.
struct Gather {
  static constexpr std::string_view kName = "gather";
  Axis axis;
  int64_t count = 1;
  View index;
  bool from_end = false;
};

/// y = the viewed x, in x's type: slice, permute and expand.
struct Copy {
  static constexpr std::string_view kName = "copy";
  Shape shape;
  View x;
};

/// Joins inputs [outer][any width] of y's type along the second axis.
struct Concat {
  static constexpr std::string_view kName = "concat";
  int64_t outer = 1;
};

/// Surrounds x with a stored integer, in x's type.
struct Pad {
  static constexpr std::string_view kName = "pad";
  Shape shape;
  Shape before;
  Shape after;
  int32_t value = 0;
};

/// y = 1 where `a * multiplier_a + b * multiplier_b + offset` stands in the relation to 0, else 0, as int8.
struct Compare {
  static constexpr std::string_view kName = "compare";
  enum class Relation : uint8_t { Equal, NotEqual, Less, LessOrEqual };
  Relation relation = Relation::Equal;
  Shape shape;
  View a;
  View b;
  int32_t multiplier_a = 1;
  int32_t multiplier_b = -1;
  int64_t offset = 0;
};

/// y = condition ? a : b, where a, b and y have one type.
struct Select {
  static constexpr std::string_view kName = "select";
  Shape shape;
  View condition;
  View a;
  View b;
};

/// Inputs: x [rows][width], int8 mask [rows]. Outputs: the rows whose mask is not 0, in order, then rows of zy; and
/// their int32 count.
struct Compact {
  static constexpr std::string_view kName = "compact";
  int64_t rows = 1;
  int64_t width = 1;
};

/// Outputs: the distinct values of x in rising order, then zy; for each element of x its int32 position among them;
/// how often each occurs, then 0, as int32; and their int32 count. The first three are as long as x.
struct Unique {
  static constexpr std::string_view kName = "unique";
};

/// One direction of an LSTM or GRU layer, as a loop over the steps. Gates are in PyTorch's order.
/// Inputs: p [steps][batch][gates * hidden], the input's share of each gate with `gate_bits` fraction bits; constant
/// w [gates * hidden][hidden]; a constant table of 1025 sigmoids; h [batch][hidden]; for an LSTM, c [batch][hidden].
/// Outputs: every step's h, [steps][batch][hidden]; for an LSTM, the last c.
/// All but w are int16 with a zero point of 0. h has `hidden_bits` fraction bits and c has `cell_bits`, at most 15.
/// With sat() limiting to int16:
///   q = sat(round_shift((bias + sum(w * h)) * multiplier, shift))
///   sigmoid(v) = Table{-32768, 32767, 6} of sat(v), with 15 fraction bits; tanh(v) = 2 * sigmoid(2 * v) - 32768
/// LSTM: i, f, o = sigmoid(p + q); g = tanh(p + q)
///   c = sat(round_shift(((f * c) << (15 - cell_bits)) + i * g, 30 - cell_bits))
///   h = sat(round_shift(o * tanh(round_shift(c << gate_bits, cell_bits)), 30 - hidden_bits))
/// GRU: r, z = sigmoid(p + q); n = tanh(p + round_shift(r * q, 15))
///   h = sat(round_shift(((z * h) << (15 - hidden_bits)) + (32768 - z) * n, 30 - hidden_bits))
struct Recurrent {
  static constexpr std::string_view kName = "recurrent";
  static constexpr int kTableStepBits = 6;
  enum class Cell : uint8_t { Lstm, Gru };
  Cell cell = Cell::Lstm;
  int64_t steps = 1;
  int64_t batch = 1;
  int64_t hidden = 1;
  bool reverse = false;  ///< Runs from the last step to the first; outputs keep their positions.
  std::vector<int64_t> bias;
  std::vector<int32_t> multiplier;
  int shift = 0;
  int hidden_bits = 15;
  int cell_bits = 11;
  int gate_bits = 11;
};

using Op = std::variant<Conv, MatMul, Add, Multiply, Divide, Rescale, Table, Pool, Resample, Reduce, Softmax, Normalize,
                        Gather, Copy, Concat, Pad, Compare, Select, Compact, Unique, Recurrent>;

[[nodiscard]] inline std::string_view name_of(const Op& op) {
  return std::visit([](const auto& alternative) { return alternative.kName; }, op);
}

}  // namespace itc::lir
