#include "quant/weights/error_feedback.hpp"

#include <ATen/ATen.h>

#include <Eigen/Cholesky>
#include <algorithm>
#include <numeric>

#include "ir/error.hpp"
#include "ir/hir/batches.hpp"

namespace itc::quant {
namespace {

using Matrix = Eigen::MatrixXf;
using RowMajor = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

constexpr int64_t kBlock = 128;

Eigen::Map<RowMajor> mapped(const at::Tensor& contiguous) {
  return {contiguous.data_ptr<float>(), contiguous.size(0), contiguous.size(1)};
}

/// Calls `task(first, count)` for blocks of rows on all cores.
template <class Task>
void for_row_blocks(int64_t rows, const Task& task) {
  hir::parallel_tensor_work((rows + kBlock - 1) / kBlock,
                            [&](int64_t block) { task(block * kBlock, std::min(kBlock, rows - block * kBlock)); });
}

/// A blocked Cholesky factorization in place. Eigen factorizes the diagonal blocks; the bulk of the work is products,
/// for which LibTorch has the widest vectors that this processor offers.
void factorize(const at::Tensor& h) {
  const int64_t size = h.size(0);
  for (int64_t first = 0; first < size; first += kBlock) {
    const int64_t width = std::min(kBlock, size - first);
    const at::Tensor done = h.slice(1, 0, first);
    if (first > 0) {
      for_row_blocks(size - first, [&](int64_t row, int64_t count) {
        h.narrow(0, first + row, count)
            .narrow(1, first, width)
            .addmm_(done.narrow(0, first + row, count), done.narrow(0, first, width).t(), 1, -1);
      });
    }
    auto all = mapped(h);
    const Eigen::LLT<Matrix> diagonal(all.block(first, first, width, width));
    ensure(diagonal.info() == Eigen::Success, "a damped covariance is not positive definite");
    all.block(first, first, width, width) = Matrix(diagonal.matrixL());
    for_row_blocks(size - first - width, [&](int64_t row, int64_t count) {
      Matrix panel = all.block(first + width + row, first, count, width);
      diagonal.matrixU().solveInPlace<Eigen::OnTheRight>(panel);
      all.block(first + width + row, first, count, width) = panel;
    });
  }
  h.tril_();
}

}  // namespace

/// With the columns sorted by rising variance, H = L L'. An error then costs the sum over j of (L_jj e_j + the sum over
/// i > j of L_ij e_i)^2, so rounding from the last column to the first keeps each term within half a step.
struct InputMetric::Factor {
  at::Tensor order;
  at::Tensor lower;
};

InputMetric::InputMetric(const at::Tensor& covariance, int64_t rows) : factor_(std::make_unique<Factor>()) {
  const at::Tensor variance = covariance.diagonal();
  factor_->order = variance.argsort(/*stable=*/true, 0, /*descending=*/false);
  const at::Tensor symmetric = covariance.tril() + covariance.tril(-1).t();
  const at::Tensor h = symmetric.index_select(0, factor_->order).index_select(1, factor_->order);
  // The fewer rows there are to a column, the more of the correlations is chance.
  const double chance = 0.1 * static_cast<double>(h.size(0)) / static_cast<double>(rows);
  const double floor = std::max(variance.mean().item<double>() * 0.002, 1e-30);
  h.diagonal().mul_(1 + chance + 1e-3).add_(floor);
  factorize(h);
  factor_->lower = h;
}

InputMetric::InputMetric(InputMetric&&) noexcept = default;
InputMetric::~InputMetric() = default;

at::Tensor InputMetric::correction(const at::Tensor& error_covariance) const {
  const at::Tensor& lower = factor_->lower;
  const auto solve = [&](const at::Tensor& rows, bool transposed) {
    for_row_blocks(rows.size(0), [&](int64_t first, int64_t count) {
      const at::Tensor block = rows.narrow(0, first, count);
      block.copy_(at::linalg_solve_triangular(transposed ? lower.t() : lower, block, transposed, /*left=*/false));
    });
    return rows;
  };
  const at::Tensor whitened =
      solve(error_covariance.index_select(2, factor_->order).flatten(0, 1), true).unflatten(0, {2, -1});
  const auto gain = whitened[0].square().sum().item<double>();
  const auto chance = whitened[1].square().sum().item<double>();
  if (gain <= chance) return at::zeros_like(whitened[0]);
  return at::empty_like(whitened[0]).index_copy_(1, factor_->order, solve(whitened[0] * (1 - chance / gain), false));
}

InputMetric::Rounded InputMetric::round(const at::Tensor& steps, int32_t min, int32_t max, bool pins_largest) const {
  const auto lower = mapped(factor_->lower);
  const int64_t columns = steps.size(1);
  Rounded rounded{at::empty_like(steps), at::zeros({steps.size(0)})};
  for_row_blocks(steps.size(0), [&](int64_t first_row, int64_t rows) {
    // Transposed, so that one column of all rows is one vector.
    const at::Tensor wanted = steps.narrow(0, first_row, rows).t().index_select(0, factor_->order).contiguous();
    const at::Tensor integers = at::empty_like(wanted);
    const at::Tensor errors = at::empty_like(wanted);
    const at::Tensor largest = pins_largest ? wanted.abs().argmax(0).to(at::kFloat) : at::full({rows}, -1.0F);
    const Eigen::Map<Eigen::Array<float, 1, Eigen::Dynamic>> pinned(largest.data_ptr<float>(), rows);
    Eigen::Map<Eigen::Array<float, 1, Eigen::Dynamic>> cost(rounded.cost.data_ptr<float>() + first_row, rows);
    auto w = mapped(wanted).array();
    auto q = mapped(integers).array();
    auto e = mapped(errors);
    constexpr int64_t kPanel = 32;
    for (int64_t end = columns; end > 0; end -= kPanel) {
      const int64_t begin = std::max<int64_t>(end - kPanel, 0);
      const at::Tensor owed = at::mm(factor_->lower.slice(0, end).slice(1, begin, end).t(), errors.slice(0, end));
      auto carry = mapped(owed);
      for (int64_t j = end - 1; j >= begin; --j) {
        const auto owed_here = carry.row(j - begin).array();
        q.row(j) = (pinned == static_cast<float>(j))
                       .select(w.row(j), w.row(j) + owed_here / lower(j, j))
                       .rint()
                       .max(min)
                       .min(max);
        e.row(j).array() = w.row(j) - q.row(j);
        cost += (owed_here + e.row(j).array() * lower(j, j)).square();
        for (int64_t i = begin; i < j; ++i) carry.row(i - begin) += lower(j, i) * e.row(j);
      }
    }
    rounded.integers.narrow(0, first_row, rows).index_copy_(1, factor_->order, integers.t());
  });
  return rounded;
}

}  // namespace itc::quant
