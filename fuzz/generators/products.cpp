#include <ATen/ATen.h>

#include <limits>

#include "fuzz/generators/generators.hpp"

namespace itc::fuzz {
namespace {

void linear(Growth& g) {
  const Ref x = g.operand();
  const int64_t features = g.size(70);
  g.call("linear", {x, g.weights({features, g.shape(x).back()}), g.optional_bias(features)});
}

/// A right operand for x, with the same batch axes.
Ref right_of(Growth& g, Ref x, int64_t columns) {
  Shape sizes = g.shape(x);
  sizes[sizes.size() - 2] = sizes.back();
  sizes.back() = columns;
  return g.tensor(sizes);
}

Generator product(const char* target, int64_t rank, bool adds = false) {
  return [=](Growth& g) {
    const Ref x = g.operand(rank, rank);
    const int64_t columns = g.size(33);
    const Ref y = right_of(g, x, columns);
    if (!adds) {
      g.call(target, {x, y});
    } else {
      g.call(target, {g.tensor({columns}), x, y, g.pick({1.0, 1.0, 0.5}), g.pick({1.0, 1.0, -2.0})});
    }
  };
}

void matmul(Growth& g) {
  const Ref x = g.operand();
  const Shape left = g.shape(x);
  Shape other;
  for (size_t axis = g.coin() ? 0 : left.size(); axis + 2 < left.size(); ++axis) {
    other.push_back(g.chance(0.3) ? 1 : left[axis]);
  }
  if (left.size() > 1 && g.chance(0.25)) {
    other.insert(other.end(), {g.size(17), left[left.size() - 2]});
    g.call("matmul", {g.tensor(other), x});
    return;
  }
  other.push_back(left.back());
  if (other.size() > 1 || g.chance(0.8)) other.push_back(g.chance(0.2) ? 1 : g.size(33));
  g.call("matmul", {x, g.tensor(other)});
}

/// Square matrices times column vectors, with batch axes that broadcast both ways.
void matrix_vector(Growth& g) {
  const int64_t side = g.size(9);
  Shape left;
  Shape right;
  for (int64_t axes = g.integer(2, 5); axes > 0; --axes) {
    const int64_t length = left.empty() ? 1 : g.integer(1, 3);
    left.push_back(g.chance(0.3) ? 1 : length);
    right.push_back(g.chance(0.3) ? 1 : length);
  }
  left.insert(left.end(), {side, side});
  right.insert(right.end(), {side, 1});
  g.call("matmul", {g.tensor(left), g.tensor(right)});
}

void einsum(Growth& g) {
  const Ref x = g.operand(3, 3);
  const Shape s = g.shape(x);
  const int64_t k = g.size(17);
  const auto [equation, other] = g.pick<std::pair<const char*, Shape>>({{"bij,bjk->bik", {s[0], s[2], k}},
                                                                        {"bij,bkj->bki", {s[0], k, s[2]}},
                                                                        {"bij,ki->bkj", {k, s[1]}},
                                                                        {"bij,bij->bi", s},
                                                                        {"...j,j->...", {s[2]}}});
  g.call("einsum", {equation, Refs{x, g.tensor(other)}});
}

void attention(Growth& g) {
  const Ref query = g.operand(3, 4);
  Shape sizes = g.shape(query);
  const int64_t queries = sizes[sizes.size() - 2];
  int64_t& keys = sizes[sizes.size() - 2];
  if (g.coin()) keys = g.size(17);
  Arguments arguments{query, g.tensor(sizes), g.tensor(sizes), Default{}, 0.0, false};
  const at::Tensor hidden = g.uniform({queries, keys}, 0, 1).lt(0.3);
  switch (g.integer(0, 5)) {
    case 0: arguments.back() = true; break;
    case 1: arguments[3] = g.tensor({g.coin() ? 1 : queries, keys}, at::kBool); break;
    case 2: arguments[3] = g.tensor({queries, keys}); break;
    case 3:
      arguments[3] =
          g.constant(at::zeros({queries, keys}).masked_fill(hidden, -std::numeric_limits<float>::infinity()));
      break;
    default: break;
  }
  if (g.chance(0.2)) arguments.emplace_back(g.real(0.05, 1));
  g.call("scaled_dot_product_attention", arguments);
}

/// The fused call that tracing records for MultiheadAttention.
void multi_head_attention(Growth& g) {
  const Ref x = g.operand(3, 3);
  const int64_t width = g.shape(x).back();
  const int64_t heads = width % 4 == 0 ? g.pick({2, 4}) : width % 3 == 0 ? 3 : 1;
  g.call("_native_multi_head_attention",
         {x, x, x, width, heads, g.weights({3 * width, width}), g.constant(g.normal({3 * width})),
          g.weights({width, width}), g.constant(g.normal({width})), Default{}, true, g.coin()});
}

Generator recurrent(const char* target, int64_t gates) {
  return [=](Growth& g) {
    const Ref x = g.operand(3, 3);
    const bool batch_first = g.chance(0.8);
    const bool has_biases = g.chance(0.8);
    const int64_t hidden = g.size(17);
    const int64_t layers = g.pick({1, 1, 2});
    const int64_t directions = g.pick({1, 1, 2});
    Refs parameters;
    for (int64_t k = 0; k < layers * directions; ++k) {
      parameters.push_back(g.weights({gates * hidden, k < directions ? g.shape(x)[2] : directions * hidden}));
      parameters.push_back(g.weights({gates * hidden, hidden}));
      for (int bias = 0; has_biases && bias < 2; ++bias) parameters.push_back(g.constant(g.normal({gates * hidden})));
    }
    const auto state = [&] {
      const Shape sizes{layers * directions, g.shape(x)[batch_first ? 0 : 1], hidden};
      return g.coin() ? g.constant(at::zeros(sizes)) : g.call("tanh", {g.tensor(sizes)});
    };
    const Argument first_state = gates == 4 ? Argument(Refs{state(), state()}) : Argument(state());
    g.call(target, {x, first_state, parameters, has_biases, layers, 0.0, false, directions == 2, batch_first});
  };
}

}  // namespace

void add_products(Registry& registry) {
  add_functional(registry, "linear", 7, linear);
  add_torch(registry, "mm", 1, product("mm", 2));
  add_torch(registry, "addmm", 1, product("addmm", 2, true));
  add_torch(registry, "bmm", 1, product("bmm", 3));
  add_torch(registry, "baddbmm", 0.3, product("baddbmm", 3, true));
  add_torch(registry, "matmul", 2.5, matmul);
  registry.add({"matrix_vector", "", 0.7, matrix_vector});
  add_torch(registry, "einsum", 0.7, einsum);
  add_functional(registry, "scaled_dot_product_attention", 1.2, attention);
  add_functional(registry, "multi_head_attention_forward", 0.5, multi_head_attention);
  add_torch(registry, "lstm", 0.7, recurrent("lstm.input", 4));
  add_torch(registry, "gru", 0.7, recurrent("gru.input", 3));
}

}  // namespace itc::fuzz
