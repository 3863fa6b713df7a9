#include "quant/weights/moments.hpp"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>

#include "ir/hir/batches.hpp"
#include "ir/hir/evaluate_windows.hpp"
#include "ir/hir/products.hpp"

namespace itc::quant {
namespace {

using at::Tensor;

constexpr int64_t kMostColumns = 8192;

/// Takes every so-manieth output position, starting elsewhere in each batch.
class RowPicker {
 public:
  RowPicker(const hir::Op& layer, const hir::Tensors& input, int bits) : conv_(std::get_if<hir::Conv>(&layer)) {
    const Tensor& weights = hir::weights_of(layer)[0]->values;
    const int64_t columns = weights[0].numel();
    int64_t rows = 0;
    for (const Tensor& batch : input) rows += batch.numel() / (weights.size(1) * groups());
    if (conv_ != nullptr) rows /= element_count(conv_->window.stride);
    // Enough rows to keep chance out of the covariance, within limits of time and memory. Narrow weights
    // lean on it more, and get wider limits.
    const int64_t products = int64_t{1} << (bits < 8 ? 39 : 35);
    const int64_t elements = int64_t{1} << (bits < 8 ? 27 : 25);
    const int64_t wanted = std::min({std::max<int64_t>(48 * columns, 6144),
                                     std::max(products / (columns * columns * groups()), 2 * columns),
                                     elements / (columns * groups()) + 1});
    const double excess = static_cast<double>(rows) / static_cast<double>(wanted);
    step_ = std::max<int64_t>(1, std::lround(conv_ != nullptr && weights.dim() == 4 ? std::sqrt(excess) : excess));
  }

  [[nodiscard]] int64_t groups() const { return conv_ != nullptr ? conv_->groups : 1; }

  /// The inputs of the picked dot products, as [groups][positions...][taps...][channels].
  [[nodiscard]] Tensor inputs(const Tensor& x, int64_t batch) const {
    if (conv_ == nullptr) return outputs(x, batch);
    Tensor windows = hir::padded_input(*conv_, x);
    const int64_t axes = windows.dim() - 2;
    for (int64_t axis = 0; axis < axes; ++axis) {
      const int64_t dilation = conv_->window.dilation[axis];
      const int64_t extent = (conv_->weights.values.size(2 + axis) - 1) * dilation + 1;
      windows = windows.unfold(2 + axis, extent, conv_->window.stride[axis]).slice(-1, 0, extent, dilation);
    }
    return by_group(thinned(windows, 2, axes, batch));
  }

  /// The same positions of a value shaped like the layer's output, as [groups][positions...][channels].
  [[nodiscard]] Tensor outputs(const Tensor& y, int64_t batch) const {
    if (conv_ == nullptr) return thinned(y.reshape({1, -1, y.size(-1)}), 1, 1, batch);
    return by_group(thinned(y.flatten(0, 1), 2, y.dim() - 3, batch));
  }

 private:
  [[nodiscard]] Tensor thinned(Tensor x, int64_t first_axis, int64_t axes, int64_t batch) const {
    for (int64_t axis = 0; axis < axes; ++axis) {
      const int64_t size = x.size(first_axis + axis);
      x = x.slice(first_axis + axis, (batch + axis * (batch / step_)) % std::min(step_, size), size, step_);
    }
    return x;
  }

  [[nodiscard]] Tensor by_group(const Tensor& images) const {
    return images.movedim(1, -1).unflatten(-1, {groups(), -1}).movedim(-2, 0);
  }

  const hir::Conv* conv_;
  int64_t step_;
};

/// Gathers `pick(batch)` of all batches as [groups][rows][width].
template <class Pick>
Tensor gather_rows(int64_t batches, int64_t width, const Pick& pick) {
  hir::Tensors pieces(batches);
  hir::parallel_tensor_work(batches, [&](int64_t batch) {
    const Tensor piece = pick(batch);
    pieces[batch] = piece.reshape({piece.size(0), -1, width});
  });
  return at::cat(pieces, 1);
}

/// left * right' for each group.
Tensor row_products(const Tensor& left, const Tensor& right) {
  return left.size(0) == 1 ? hir::apply_weights(left[0], right[0]).unsqueeze(0) : at::bmm(left, right.mT());
}

/// [groups][rows][width] as [groups][width][rows].
Tensor transposed(const Tensor& x) { return x.size(0) == 1 ? x[0].t().contiguous().unsqueeze(0) : x.mT(); }

/// The same as row_products, in bands of fixed size over the cores; with `lower_only`, up to the diagonal.
Tensor product(const Tensor& left, const Tensor& right, bool lower_only = false) {
  const int64_t band = left.size(1) > 512 ? 256 : 64;
  Tensor result = at::zeros({left.size(0), left.size(1), right.size(1)});
  const int64_t bands = (left.size(1) + band - 1) / band;
  hir::parallel_tensor_work(bands, [&](int64_t index) {
    const int64_t begin = (bands - 1 - index) * band;
    const int64_t width = lower_only ? begin + band : right.size(1);
    result.slice(1, begin, begin + band)
        .slice(2, 0, width)
        .copy_(row_products(left.slice(1, begin, begin + band), right.slice(1, 0, width)));
  });
  return result;
}

}  // namespace

Tensor as_matrices(const Tensor& weights, int64_t groups) {
  return weights.movedim(1, -1).reshape({groups, weights.size(0) / groups, -1}).contiguous();
}

Tensor from_matrices(const Tensor& matrices, const Tensor& like) {
  return matrices.reshape(like.movedim(1, -1).sizes()).movedim(-1, 1).contiguous();
}

Moments measure_moments(const hir::Op& layer, int bits, const Twins& input, const Twins& addend) {
  const RowPicker picker(layer, input.exact, bits);
  const Tensor weights = as_matrices(hir::weights_of(layer)[0]->values, picker.groups());
  const int64_t outputs = weights.size(1);
  const int64_t columns = weights.size(2);
  const int64_t batches = std::ssize(input.exact);
  const Tensor x = gather_rows(batches, columns, [&](int64_t b) { return picker.inputs(input.rounded[b], b); });
  // With far more outputs than columns, the weights are applied to the covariance instead of to every row.
  const bool weighs_last = outputs > 4 * columns && addend.exact.empty();
  const Tensor error = gather_rows(batches, weighs_last ? columns : outputs, [&](int64_t b) {
    Tensor drift = (picker.inputs(input.exact[b], b) - picker.inputs(input.rounded[b], b))
                       .nan_to_num_(0, 0, 0)
                       .reshape({picker.groups(), -1, columns});
    if (weighs_last) return drift;
    Tensor inherited = row_products(drift, weights);
    if (addend.exact.empty()) return inherited;
    return inherited + picker.outputs(addend.exact[b] - addend.rounded[b], b).reshape(inherited.sizes());
  });
  const auto weighed = [&](const Tensor& moment) { return weighs_last ? at::matmul(weights, moment) : moment; };

  Moments moments{
      .rows = x.size(1), .input_mean = x.mean(1), .error_mean = weighed(error.mean(1).unsqueeze(2)).squeeze(2)};
  if (columns > kMostColumns) return moments;
  x.sub_(moments.input_mean.unsqueeze(1));
  error.sub_(error.mean(1, true));
  const auto add_covariances = [&](int64_t begin, int64_t end) {
    const Tensor inputs = transposed(x.slice(1, begin, end));
    const Tensor own = product(inputs, inputs, true).div_(moments.rows);
    moments.covariance = moments.covariance.defined() ? moments.covariance.add_(own) : own;
    return product(transposed(error.slice(1, begin, end)), inputs);
  };
  const Tensor early = add_covariances(0, moments.rows / 2);
  const Tensor late = add_covariances(moments.rows / 2, moments.rows);
  moments.error_covariance = weighed(at::stack({early + late, early - late}).div_(moments.rows));
  return moments;
}

}  // namespace itc::quant
