#pragma once

// The float operators. Every model is spelled in these few; a Layer remembers what the user called it.
// Shapes are static, axes are never negative, and operands broadcast as in PyTorch.

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/hir/function.hpp"
#include "ir/hir/weights.hpp"
#include "ir/shape.hpp"
#include "scaling/quantizer.hpp"

namespace itc::hir {

/// A sliding window over the one or two axes that follow [batch][channels].
struct Window {
  Shape stride;
  Shape dilation;
  Shape pad_before;
  Shape pad_after;
};

struct Conv {
  static constexpr std::string_view kName = "Conv";
  Weights weights;
  Window window;
  int64_t groups = 1;
  at::Tensor pad_value;  ///< One per input channel; undefined for zeros.
};

/// x [...][in] times weights [out][in].
struct Linear {
  static constexpr std::string_view kName = "Linear";
  Weights weights;
};

/// Both operands have at least two axes.
struct MatMul {
  static constexpr std::string_view kName = "MatMul";
  bool matrix_vector = false;  ///< Set by the batch_matmul rewrite: operands are read in place, never copied.
};

/// x * scale + shift, with one value for all (`axis` is then 0) or one per position along the axis.
struct Affine {
  static constexpr std::string_view kName = "Affine";
  int64_t axis = 0;
  at::Tensor scale;  ///< float32, 1-D, as long as the shift.
  at::Tensor shift;
  at::Tensor mean;  ///< Of a BatchNorm's input during training, likewise the variance; otherwise undefined.
  at::Tensor variance;
};

/// A formula applied to each element. The result has the input's type.
struct Unary {
  static constexpr std::string_view kName = "Unary";
  Formula formula;
};

/// Two operands of one type. For booleans, Max is `or` and Min is `and`; Div is for floats only.
struct Binary {
  static constexpr std::string_view kName = "Binary";
  Function function = Function::Add;
};

/// Two operands of one type; the result is boolean.
struct Compare {
  static constexpr std::string_view kName = "Compare";
  enum class Relation : uint8_t { Equal, NotEqual, Less, LessOrEqual };
  Relation relation = Relation::Equal;
};

/// Inputs: condition, then two operands of one type.
struct Where {
  static constexpr std::string_view kName = "Where";
};

/// To kFloat, kLong (toward zero) or kBool.
struct Cast {
  static constexpr std::string_view kName = "Cast";
  at::ScalarType type = at::kFloat;
};

/// A copy of x with a quantizer of its own. A trained one came with the model and applies in float too.
struct Requantize {
  static constexpr std::string_view kName = "Requantize";
  std::optional<Quantizer> trained;
};

/// Padding takes no part in a maximum and counts as zero in a sum. An average is the sum over `divisor`.
struct Pool {
  static constexpr std::string_view kName = "Pool";
  enum class Kind : uint8_t { Max, Average };
  Kind kind = Kind::Max;
  Shape kernel;
  Window window;
  double divisor = 1;
};

/// Multiplies one axis by a banded float32 matrix [out][in]: interpolation, averages over uneven windows, running sums.
struct Resample {
  static constexpr std::string_view kName = "Resample";
  int64_t axis = 0;
  at::Tensor matrix;
};

/// Keeps the reduced axes, which are sorted, with a size of 1. ArgMax and ArgMin take one axis. Sum takes no booleans.
struct Reduce {
  static constexpr std::string_view kName = "Reduce";
  enum class Kind : uint8_t { Sum, Mean, Max, Min, ArgMax, ArgMin };
  Kind kind = Kind::Sum;
  Shape axes;
};

/// An optional second input says which elements take part; the others give 0, as does a row with none.
struct Softmax {
  static constexpr std::string_view kName = "Softmax";
  int64_t axis = 0;
};

/// Layer (centered) or RMS normalization over the last axes, whose sizes the gain and the bias both have.
struct Normalize {
  static constexpr std::string_view kName = "Normalize";
  bool centered = true;
  double epsilon = 0;
  at::Tensor gain;
  at::Tensor bias;
};

/// Inputs: x and indices. The axis is replaced by the indices' axes, as in an embedding; or, with `elementwise`, the
/// indices have x's shape on all other axes, as in torch.gather.
struct Gather {
  static constexpr std::string_view kName = "Gather";
  int64_t axis = 0;
  bool elementwise = false;
  bool from_end = false;  ///< Negative indices count from the end.
};

struct Reshape {
  static constexpr std::string_view kName = "Reshape";
  Shape shape;
};

struct Permute {
  static constexpr std::string_view kName = "Permute";
  Shape order;
};

/// Broadcasts to a shape of the same rank.
struct Expand {
  static constexpr std::string_view kName = "Expand";
  Shape shape;
};

/// `count` positions from `start`, a positive `step` apart.
struct Slice {
  static constexpr std::string_view kName = "Slice";
  int64_t axis = 0;
  int64_t start = 0;
  int64_t count = 1;
  int64_t step = 1;
};

struct Concat {
  static constexpr std::string_view kName = "Concat";
  int64_t axis = 0;
};

/// One amount per axis, none negative.
struct Pad {
  static constexpr std::string_view kName = "Pad";
  Shape before;
  Shape after;
  double value = 0;
};

/// Inputs: x and a 1-D boolean mask of its rows. Outputs: x's shape with the chosen rows first and zeros after them;
/// and their count, of shape [1]. With a 1-D x this is masked_select.
struct Compact {
  static constexpr std::string_view kName = "Compact";
  bool from_indexing = false;  ///< Written as x[mask]; the tensor_index rewrite turns it into masked_select.
};

/// Of a 1-D x. Outputs: the sorted distinct values, the inverse and the counts, each as long as x with zeros at the
/// end; and how many values there are, of shape [1].
struct Unique {
  static constexpr std::string_view kName = "Unique";
};

/// One direction of one layer. Inputs: x [steps][batch][in], h [batch][hidden] and, for an LSTM, c. Outputs: every
/// step's h, [steps][batch][hidden], and for an LSTM the last c.
struct Recurrent {
  static constexpr std::string_view kName = "Recurrent";
  enum class Cell : uint8_t { Lstm, Gru };
  Cell cell = Cell::Lstm;
  bool reverse = false;
  Weights input;
  Weights hidden;
};

using Op =
    std::variant<Conv, Linear, MatMul, Affine, Unary, Binary, Compare, Where, Cast, Requantize, Pool, Resample, Reduce,
                 Softmax, Normalize, Gather, Reshape, Permute, Expand, Slice, Concat, Pad, Compact, Unique, Recurrent>;

[[nodiscard]] std::string_view name_of(const Op& op);

/// The operator's weights: none, one set, or a Recurrent's two.
[[nodiscard]] std::vector<Weights*> weights_of(Op& op);
[[nodiscard]] std::vector<const Weights*> weights_of(const Op& op);

/// Whether each element of the first output is an element of the first input, or a constant of the operator.
[[nodiscard]] bool only_moves_data(const Op& op);

}  // namespace itc::hir
