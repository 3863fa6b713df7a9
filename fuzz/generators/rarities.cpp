// Operators that few models use, and that the importer spells in those of the other families.

#include <ATen/ATen.h>

#include "fuzz/generators/generators.hpp"

namespace itc::fuzz {
namespace {

constexpr double kRare = 0.1;

/// A call of an operand of this rank, or of any, and of fixed further arguments.
Generator plain(const char* target, const Arguments& rest = {}, int64_t rank = 0) {
  return [=](Growth& g) {
    Arguments arguments = rest;
    arguments.insert(arguments.begin(), rank == 0 ? g.operand() : g.operand(rank, rank));
    g.call(target, arguments);
  };
}

/// At most a few elements along the last axis, for operators whose cost grows fast with it.
Ref short_rows(Growth& g) { return g.call("slice.Tensor", {g.operand(), -1, 0, g.integer(2, 6)}); }

void add_functions(Registry& registry) {
  for (const char* name : {"exp2", "sinh", "cosh", "erfc", "sgn", "frac", "nan_to_num", "isnan", "isfinite"}) {
    add_torch(registry, name, kRare, plain(name));
  }
  for (const char* name : {"softshrink", "hardshrink", "rrelu"}) add_functional(registry, name, kRare, plain(name));
  add_functional(registry, "threshold", kRare, plain("threshold", {0.25, -1.0}));
  add_torch(registry, "tan", kRare, [](Growth& g) { g.call("tan", {g.call("tanh", {g.operand()})}); });
  add_torch(registry, "logit", kRare, [](Growth& g) { g.call("logit", {g.call("sigmoid", {g.operand()}), 0.01}); });
  for (const char* name : {"hypot", "logaddexp", "fmax", "fmin"}) {
    add_torch(registry, name, kRare, [name](Growth& g) {
      const Ref x = g.operand();
      g.call(name, {x, g.partner(x)});
    });
  }
  add_torch(registry, "fmod", kRare, [](Growth& g) { g.call("fmod.Scalar", {g.numeric_operand(), g.integer(2, 7)}); });
}

void bilinear(Growth& g) {
  const Ref x = g.operand(2, 2);
  const Shape sizes = g.shape(x);
  const int64_t features = g.size(5);
  g.call("bilinear", {x, g.tensor({sizes[0], 3}), g.weights({features, sizes[1], 3}), g.optional_bias(features)});
}

void encoder_layer(Growth& g) {
  const Ref x = g.operand(3, 3);
  const int64_t width = g.shape(x).back();
  const int64_t inner = g.size(17);
  const auto vector = [&](int64_t length) { return g.constant(g.normal({length})); };
  g.call("_transformer_encoder_layer_fwd",
         {x, width, width % 2 == 0 ? 2 : 1, g.weights({3 * width, width}), vector(3 * width), g.weights({width, width}),
          vector(width), g.coin(), g.coin(), 1e-5, vector(width), vector(width), vector(width), vector(width),
          g.weights({inner, width}), vector(inner), g.weights({width, inner}), vector(width)});
}

void per_channel_fake_quantize(Growth& g) {
  const Ref x = g.operand(2);
  const int64_t features = g.size(17);
  const Ref weights = g.weights({features, g.shape(x).back()});
  const Ref scales = g.constant(g.samples(weights)[0].abs().amax(1) / 127 + 1e-6);
  const Ref zeros = g.constant(at::zeros({features}, at::kInt));
  g.call("linear", {x, g.call("fake_quantize_per_channel_affine", {weights, scales, zeros, 0, -128, 127})});
}

void add_layers(Registry& registry) {
  add_functional(registry, "bilinear", kRare, bilinear);
  registry.add({"transformer_encoder_layer", "", kRare, encoder_layer});
  add_torch(registry, "fake_quantize_per_channel_affine", kRare, per_channel_fake_quantize);
  const auto with_vector = [](const char* target, int64_t rank) {
    return [=](Growth& g) {
      const Ref x = g.operand(rank, rank);
      g.call(target, {x, g.tensor({g.shape(x).back()})});
    };
  };
  add_torch(registry, "mv", kRare, with_vector("mv", 2));
  add_torch(registry, "dot", kRare, with_vector("dot", 1));
  add_torch(registry, "cdist", kRare, [](Growth& g) {
    const Ref x = g.operand(2, 2);
    g.call("cdist", {x, g.tensor({g.size(5), g.shape(x)[1]}), g.pick({1.0, 2.0})});
  });
  add_functional(registry, "conv3d", kRare, [](Growth& g) {
    const Ref x = g.operand(5, 5);
    g.call("conv3d", {x, g.weights({g.size(9), g.shape(x)[1], g.integer(1, 3), 3, 1}), Default{},
                      Shape(3, g.integer(1, 2)), Shape{1, 1, 0}});
  });
  add_functional(registry, "max_pool3d", kRare, plain("max_pool3d", {Shape{2, 2, 2}}, 5));
  add_functional(registry, "avg_pool3d", kRare, plain("avg_pool3d", {Shape{2, 1, 2}}, 5));
  add_functional(registry, "adaptive_avg_pool3d", kRare, plain("adaptive_avg_pool3d", {Shape{1, 2, 3}}, 5));
  registry.add({"trilinear", "", kRare, plain("upsample_trilinear3d.vec", {Shape{2, 3, 4}, false}, 5)});
  registry.add({"antialias", "", kRare, plain("_upsample_bilinear2d_aa.vec", {Shape{3, 4}, false}, 4)});
  add_functional(registry, "embedding_bag", kRare, [](Growth& g) {
    const Ref words = g.argument(g.integers({kSampleCount, 6}, 0, 9));
    const Ref offsets = g.constant(at::tensor(Shape{0, 3}));
    g.call("alias", {g.call("embedding_bag", {g.weights({10, g.size(9)}), words, offsets, false, g.integer(0, 2)})});
  });
}

void add_statistics(Registry& registry) {
  add_torch(registry, "aminmax", kRare, plain("aminmax", {-1}));
  add_torch(registry, "count_nonzero", kRare, plain("count_nonzero", {-1}));
  add_torch(registry, "var_mean", kRare, plain("var_mean.correction", {Shape{-1}}));
  add_torch(registry, "std_mean", kRare, plain("std_mean.correction", {Shape{-1}}));
  add_torch(registry, "norm", kRare, plain("norm.ScalarOpt_dim", {1, Shape{-1}}));
  add_torch(registry, "prod", kRare, [](Growth& g) { g.call("prod.dim_int", {short_rows(g), -1}); });
  add_torch(registry, "cumprod", kRare, [](Growth& g) { g.call("cumprod", {short_rows(g), -1}); });
  add_torch(registry, "bucketize", kRare, [](Growth& g) {
    g.call("bucketize.Tensor", {g.operand(), g.constant(std::get<0>(g.normal({4}).sort())), false, g.coin()});
  });
  // Among equal elements PyTorch promises no order, so only the values are used.
  add_torch(registry, "topk", kRare, [](Growth& g) { g.call("alias", {g.call("topk", {g.operand(), 2})}); });
  add_torch(registry, "sort", kRare, [](Growth& g) { g.call("alias", {g.call("sort", {short_rows(g)})}); });
}

void scatter(Growth& g) {
  const Ref x = g.operand();
  Shape sizes = g.shape(x);
  const int64_t length = std::exchange(sizes.back(), 1);
  g.call(g.pick({"scatter.src", "scatter_add"}), {x, -1, g.indices(sizes, 0, length - 1), g.tensor(sizes)});
}

void add_copies(Registry& registry) {
  add_functional(registry, "unfold", kRare, plain("im2col", {Shape{2, 2}, Shape{1, 1}, Shape{1, 0}, Shape{2, 2}}, 4));
  add_functional(registry, "fold", kRare, [](Growth& g) {
    const Ref x = g.operand(4, 4);
    const Shape sizes = g.shape(x);
    const Shape kernel{2, g.integer(1, 3)};
    const Shape ones{1, 1};
    const Shape stride(2, g.integer(1, 2));
    const Ref columns = g.call("im2col", {x, kernel, ones, ones, stride});
    g.call("col2im", {columns, Shape{sizes[2], sizes[3]}, kernel, ones, ones, stride});
  });
  registry.add({"sliding_windows", "", kRare, plain("unfold", {-1, 3, 2})});
  add_torch(registry, "diagonal", kRare, plain("diagonal", {0, -2, -1}));
  add_torch(registry, "diag_embed", kRare, plain("diag_embed", {}, 2));
  add_torch(registry, "rot90", kRare, plain("rot90", {1, Shape{2, 3}}, 4));
  add_torch(registry, "scatter", kRare, scatter);
  add_torch(registry, "take", kRare, [](Growth& g) {
    const Ref x = g.operand();
    g.call("take", {x, g.indices({1, 5}, 0, element_count(g.shape(x)) - 1)});
  });
  add_torch(registry, "slice_scatter", kRare, [](Growth& g) {
    const Ref x = g.operand();
    const Ref part = g.call("slice.Tensor", {x, -1, 0, 5, 2});
    g.call("slice_scatter", {x, g.tensor(g.shape(part)), -1, 0, 5, 2});
  });
  add_torch(registry, "select_scatter", kRare, [](Growth& g) {
    const Ref x = g.operand(2);
    g.call("select_scatter", {x, g.tensor(g.shape(g.call("select.int", {x, -1, 0}))), -1, 0});
  });
  add_torch(registry, "index_fill", kRare, [](Growth& g) {
    g.call("index_fill.int_Scalar", {g.operand(), -1, g.constant(at::tensor(Shape{0, 2})), g.number()});
  });
  add_torch(registry, "index_put", kRare, [](Growth& g) {
    const Ref x = g.operand();
    g.call("index_put", {x, Refs{g.call("lt.Scalar", {x, 0.0})}, g.constant(g.normal({}))});
  });
  add_torch(registry, "ones_like", kRare, [](Growth& g) {
    const Ref x = g.operand();
    g.call("sub.Tensor", {g.call(g.pick({"ones_like", "zeros_like"}), {x}), x});
  });
  add_method(registry, "copy_", kRare, [](Growth& g) {
    const Ref x = g.operand();
    g.call("add.Tensor", {g.call("copy", {x, g.tensor({g.shape(x).back()})}), x});
  });
}

}  // namespace

void add_rarities(Registry& registry) {
  add_functions(registry);
  add_layers(registry);
  add_statistics(registry);
  add_copies(registry);
}

}  // namespace itc::fuzz
