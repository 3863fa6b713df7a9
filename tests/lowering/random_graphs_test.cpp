// Rewrites and layouts meet in more ways than anyone would list, so these graphs are drawn at random.

#include <ATen/ATen.h>

#include <boost/test/unit_test.hpp>
#include <numeric>
#include <random>

#include "tests/lowering/check.hpp"

namespace itc::test {
namespace {

class RandomModel : public Model {
 public:
  explicit RandomModel(int seed) : engine_(seed) {
    at::manual_seed(seed);
    values_.push_back(normal({1 + below(2), 4, 6, 2 + below(3)}));
    for (int step = 0; step < 12; ++step) {
      const ValueId x = below(5) == 0 ? values_[below(std::ssize(values_))] : values_.back();
      const ValueId y = below(2) == 0 ? move(x) : compute(x);
      if (element_count(graph[y].shape) <= 1000) values_.push_back(y);
    }
    output(values_.back());
    output(values_[below(std::ssize(values_))]);
    graph.tidy();
  }

 private:
  int64_t below(int64_t count) { return static_cast<int64_t>(engine_() % count); }

  ValueId refactored(ValueId x, int64_t rank) {
    Shape shape(rank, 1);
    for (int64_t left = element_count(graph[x].shape), factor = 2; left > 1; ++factor) {
      for (; left % factor == 0; left /= factor) shape[below(rank)] *= factor;
    }
    return reshape(x, shape);
  }

  /// An earlier value of as many elements, in the shape of x.
  ValueId partner(ValueId x) {
    std::vector<ValueId> others;
    std::ranges::copy_if(values_, std::back_inserter(others),
                         [&](ValueId id) { return element_count(graph[id].shape) == element_count(graph[x].shape); });
    return reshape(others[below(std::ssize(others))], graph[x].shape);
  }

  ValueId move(ValueId x) {
    Shape shape = graph[x].shape;
    const int64_t axis = below(std::ssize(shape));
    const int64_t start = below(shape[axis]);
    Shape sizes(shape.size());
    switch (below(8)) {
      case 0: return refactored(x, 2 + below(4));
      case 1: return add(hir::Slice{axis, start, (shape[axis] - start + 1) / 2, 1 + below(2)}, {x});
      case 2: return add(hir::Concat{axis}, {x, partner(x)});
      case 3: shape[axis] = shape[axis] == 1 ? 3 : shape[axis]; return add(hir::Expand{shape}, {x});
      case 4: sizes[axis] = 1; return add(hir::Pad{sizes, sizes}, {x});
      case 5: return add(hir::Gather{axis}, {x, constant(at::randint(shape[axis], {4}, at::kLong))});
      default:
        std::iota(sizes.begin(), sizes.end(), 0);
        std::ranges::shuffle(sizes, engine_);
        return permute(x, sizes);
    }
  }

  ValueId compute(ValueId x) {
    const int64_t rank = graph[x].rank();
    const int64_t axis = below(rank);
    const auto image = [&] { return rank == 3 || rank == 4 ? x : refactored(x, 4); };
    switch (below(14)) {
      case 0: return conv(image(), 4, 3, 1);
      case 1: return conv(image(), 6, 1);
      case 2: return linear(x, 4);
      case 3: return pool(image(), static_cast<hir::Pool::Kind>(below(2)), 3, 2, 1);
      case 4: return relu(x);
      case 5: return unary(Function::Tanh, x);
      case 6: return binary(below(2) == 0 ? Function::Add : Function::Mul, x, partner(x));
      case 7: return binary(Function::Sub, x, reduce(static_cast<hir::Reduce::Kind>(1 + below(3)), x, {axis}));
      case 8: return add(hir::Softmax{axis}, {x});
      case 9: return normalize(x, 1 + below(2), false);
      case 10: {
        Shape order(rank);
        std::iota(order.begin(), order.end(), 0);
        std::swap(order[rank - 1], order[rank - 2]);
        return with_scalar(Function::Mul, add(hir::MatMul{}, {x, permute(partner(x), order)}), 0.25);
      }
      case 11: return with_scalar(Function::Mul, x, below(2) == 0 ? 0.5 : -2);
      default: return batch_norm(x, axis);
    }
  }

  std::mt19937 engine_;
  std::vector<ValueId> values_;
};

BOOST_AUTO_TEST_CASE(random_graphs_keep_their_results) {
  for (int seed = 0; seed < 300; ++seed) {
    BOOST_TEST_CONTEXT("seed " << seed) {
      RandomModel model(seed);
      if (seed % 4 != 0) std::ignore = check_rewrites(model.graph, model.samples);
      const Precision precision = seed % 3 == 0 ? Precision{.bits = {8, 16, 5}, .views_share = false} : Precision{};
      check_lowering(model, model.quantized(precision), {.channels_last_inputs = seed % 2 == 0});
    }
  }
}

}  // namespace
}  // namespace itc::test
