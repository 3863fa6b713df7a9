#include <ATen/ATen.h>

#include "fuzz/generators/generators.hpp"

namespace itc::fuzz {
namespace {

/// A number that some elements of x lie above and some below.
Argument threshold(Growth& g, Ref x) {
  const auto element = g.samples(x).flatten().median().item<double>();
  if (g.type(x) == at::kLong) return static_cast<int64_t>(element);
  return g.coin() ? 0.0 : element + g.real(-0.1, 0.1);
}

Generator comparison(const std::string& name, bool needs_integers = false) {
  return [=](Growth& g) {
    const Ref x = needs_integers ? g.operand(1, 5, at::kLong) : g.numeric_operand();
    g.coin() ? g.call(name + ".Tensor", {x, g.partner(x)}) : g.call(name + ".Scalar", {x, threshold(g, x)});
  };
}

Generator logical(std::vector<const char*> targets) {
  return [targets = std::move(targets)](Growth& g) {
    const Ref x = g.operand(1, 5, at::kBool);
    g.call(g.pick(targets), {x, g.partner(x)});
  };
}

Ref mask_for(Growth& g, Ref x) {
  return g.coin() ? g.call("gt.Scalar", {x, threshold(g, x)}) : g.partner(x, at::kBool);
}

void where(Growth& g) {
  const Ref x = g.numeric_operand();
  const Ref mask = mask_for(g, x);
  g.coin() ? g.call("where.self", {mask, x, g.partner(x)}) : g.call("where.ScalarOther", {mask, x, threshold(g, x)});
}

void cast(Growth& g) {
  const Ref x = g.operand(1, 5, g.pick({at::kFloat, at::kLong, at::kBool}));
  g.call("to.dtype", {x, g.pick({at::kFloat, at::kFloat, at::kLong, at::kBool})});
}

void embedding(Growth& g) {
  const int64_t rows = g.pick({2, 17, 100, 300});
  const Ref table = g.constant(g.awkward({rows, g.size(33)}, 1));
  const Shape sizes{1, g.size(17)};
  g.call("embedding", {table, g.argument(g.integers({kSampleCount, sizes[0], sizes[1]}, 0, rows - 1))});
}

void gather(Growth& g) {
  const Ref x = g.numeric_operand();
  const int64_t axis = g.axis(x);
  Shape sizes = g.shape(x);
  const int64_t length = std::exchange(sizes[axis], g.size(9));
  g.call("gather", {x, axis, g.indices(sizes, 0, length - 1)});
}

void index_select(Growth& g) {
  const Ref x = g.numeric_operand();
  const int64_t axis = g.axis(x);
  g.call("index_select", {x, axis, g.indices({g.size(9)}, 0, g.shape(x)[axis] - 1)});
}

void index(Growth& g) {
  const Ref x = g.call("transpose.int", {g.numeric_operand(2), 0, 1});
  const int64_t rows = g.shape(x)[0];
  g.call("index.Tensor", {x, Refs{g.indices({1, g.size(9)}, -rows, rows - 1)}});
}

/// A tensor whose length depends on the data is an output, or goes through a little arithmetic first.
void use_selected(Growth& g, Ref selected) {
  g.with_length(selected);
  switch (g.integer(0, 5)) {
    case 0: g.with_length(g.call("mul.Tensor", {selected, 2})); break;
    case 1: g.call("sum.dim_IntList", {selected, Shape{0}, true}); break;
    default: break;
  }
}

/// Data-dependent operators work on whole tensors, so these are kept small.
Ref few_elements(Growth& g, at::ScalarType type) {
  const Ref flat = g.call("flatten.using_ints", {g.operand(1, 5, type)});
  return g.call("slice.Tensor", {flat, 0, 0, 2 * g.size(65)});
}

void mask_index(Growth& g) {
  Ref x = few_elements(g, at::kFloat);
  if (g.coin()) x = g.call("reshape", {x, Shape{-1, 2}});
  const Ref column = g.rank(x) == 1 ? x : g.call("select.int", {x, 1, 0});
  use_selected(g, g.call("index.Tensor", {x, Refs{g.call("gt.Scalar", {column, threshold(g, column)})}}));
}

void masked_select(Growth& g) {
  const Ref x = g.numeric_operand();
  use_selected(g, g.call("masked_select", {x, mask_for(g, x)}));
}

void nonzero(Growth& g) {
  const Ref x = g.operand(1, 3);
  use_selected(g, g.call("nonzero", {g.call("gt.Scalar", {x, threshold(g, x)})}));
}

void unique(Growth& g) {
  g.call("_unique2", {few_elements(g, at::kLong), true, true, true});
  g.with_length(g.results()[0]);
  g.with_length(g.results()[2]);
}

void item(Growth& g) {
  const Ref x = g.operand();
  const Ref source = g.numeric_operand();
  const Ref number = g.call("item", {g.call(g.pick({"max", "min"}), {source})});
  g.call(g.pick({"add.Tensor", "mul.Tensor"}), {x, number});
}

}  // namespace

void add_selections(Registry& registry) {
  for (const char* name : {"lt", "le", "gt", "ge"}) add_torch(registry, name, 0.25, comparison(name));
  for (const char* name : {"eq", "ne"}) add_torch(registry, name, 0.2, comparison(name, true));
  add_torch(registry, "logical_and", 0.15, logical({"logical_and", "bitwise_and.Tensor", "__and__.Tensor"}));
  add_torch(registry, "logical_or", 0.15, logical({"logical_or", "bitwise_or.Tensor", "__or__.Tensor"}));
  add_torch(registry, "logical_xor", 0.1, logical({"logical_xor", "bitwise_xor.Tensor"}));
  add_torch(registry, "logical_not", 0.15,
            [](Growth& g) { g.call(g.pick({"logical_not", "bitwise_not"}), {g.operand(1, 5, at::kBool)}); });
  add_torch(registry, "where", 1, where);
  add_torch(registry, "masked_fill", 0.6, [](Growth& g) {
    const Ref x = g.operand();
    g.call("masked_fill.Scalar", {x, mask_for(g, x), g.coin() ? 0 : g.number()});
  });
  for (const char* name : {"tril", "triu"}) {
    add_torch(registry, name, 0.15, [name](Growth& g) { g.call(name, {g.operand(2), g.integer(-1, 1)}); });
  }
  add_method(registry, "to", 0.7, cast);
  add_functional(registry, "embedding", 1.2, embedding);
  add_functional(registry, "one_hot", 0.15, [](Growth& g) { g.call("one_hot", {g.indices({1, g.size(9)}, 0, 4), 5}); });
  add_torch(registry, "gather", 0.6, gather);
  add_torch(registry, "index_select", 0.5, index_select);
  registry.add({"index", "", 0.4, index});
  registry.add({"mask_index", "", 0.5, mask_index});
  add_torch(registry, "masked_select", 0.5, masked_select);
  add_torch(registry, "nonzero", 0.5, nonzero);
  add_torch(registry, "unique", 0.5, unique);
  add_method(registry, "item", 0.5, item);
}

}  // namespace itc::fuzz
