#include <ATen/ATen.h>

#include "frontend/operators/table.hpp"

namespace itc::frontend {
namespace {

Value gather(const Value& x, int64_t axis, const Value& indices, bool from_end) {
  if (indices.is_constant()) return pick(x, axis, indices.example);
  return emit(hir::Gather{.axis = x.axis(axis), .from_end = from_end}, {x, indices});
}

Value embedding(Call& call) {
  const Value table = call.value("weight");
  const int64_t padding = call.integer("padding_idx");
  call.describe("Embedding", {{"num_embeddings", table.size(0)},
                              {"embedding_dim", table.size(-1)},
                              {"padding_idx", padding < 0 ? hir::Param() : padding},
                              {"max_norm", {}},
                              {"norm_type", {}},
                              {"scale_grad_by_freq", call.flag("scale_grad_by_freq")},
                              {"sparse", call.flag("sparse")}});
  return gather(table, 0, call.value("indices"), false);
}

/// Bags of one size, given as the rows of a matrix.
Value embedding_bag(Call& call) {
  const at::Tensor offsets = call.value("offsets").constant("offsets");
  const int64_t bags = call.results[0].size(0);
  const int64_t size = call[1].count() / bags;
  supported_if(bags * size == call[1].count() && offsets.slice(0, 0, bags).equal(at::arange(bags) * size) &&
                   call.integer("padding_idx", -1) < 0,
               "its bags must be of one size, without padding_idx");
  Value rows = gather(call[0], 0, reshape(call[1], {bags, size}), false);
  if (call.has("per_sample_weights")) rows = rows * reshape(call.value("per_sample_weights"), {bags, size, 1});
  using enum hir::Reduce::Kind;
  return squeeze(reduce(rows, std::array{Sum, Mean, Max}.at(call.integer("mode")), {1}), 1);
}

Value gather_elements(Call& call) {
  Value x = call[0];
  const Value indices = call.value("index");
  if (indices.is_constant()) return take(x, call.run_with({{"self", numbered(x.shape())}}));
  const int64_t axis = x.axis(call.integer("dim"));
  for (int64_t other = 0; other < x.rank(); ++other) {
    if (other != axis) x = slice(x, other, 0, indices.size(other));
  }
  return emit(hir::Gather{.axis = axis, .elementwise = true}, {x, indices});
}

/// The axes that have an index.
Shape indexed_axes(const Values& indices) {
  Shape axes;
  for (int64_t axis = 0; axis < std::ssize(indices); ++axis) {
    if (indices[axis].defined()) axes.push_back(axis);
  }
  return axes;
}

bool are_neighbours(const Shape& axes) { return axes.back() - axes.front() + 1 == std::ssize(axes); }

/// Several indices as one index into their axes joined.
Value joined_index(const Value& x, const Values& indices) {
  Value joined;
  for (const int64_t axis : indexed_axes(indices)) {
    const Value& along = indices[axis];
    supported_if(along.type() != at::kBool,
                 "a mask that depends on the input can only index the first axes, and alone");
    const Value wrapped = where(less(along, 0), along + x.size(axis), along);
    joined = joined.defined() ? joined * x.size(axis) + wrapped : wrapped;
  }
  return joined;
}

Value with_joined_axes(const Value& x, int64_t first, int64_t count) {
  return reshape(x, x.example.flatten(first, first + count - 1).sizes().vec());
}

/// Writes or adds the slices of `source` at 1-D indices along an axis. Each index is compared with every position.
Value write_slices(const Value& x, int64_t axis, const Value& indices, const Value& source, bool adds) {
  check_resample_size(x.size(axis), indices.count());
  const Value hits = equal(at::arange(x.size(axis)).unsqueeze(1), flatten(indices));
  if (adds) return x + move_axis(linear(move_axis(source, axis, -1), cast(hits, at::kFloat)), -1, axis);
  Shape shape(x.rank(), 1);
  shape[axis] = x.size(axis);
  const Value written = indices.count() == 1
                            ? source
                            : gather(source, axis, flatten(reduce(hits, hir::Reduce::Kind::ArgMax, {1})), false);
  return where(reshape(reduce(hits, hir::Reduce::Kind::Max, {1}), shape), written, x);
}

Value index(Call& call) {
  const Value x = call[0];
  const Values indices = call.values("indices");
  const Shape axes = indexed_axes(indices);
  const Value& first = indices[axes.at(0)];
  if (axes.size() == 1 && first.type() != at::kBool) return gather(x, axes[0], first, true);
  if (std::ranges::all_of(indices, &Value::is_constant)) return take(x, call.run_with({{"self", numbered(x.shape())}}));
  if (axes == Shape{0}) return select_by_mask(x, first);

  // The result's axes go first unless the indexed ones are neighbours.
  const int64_t place = are_neighbours(axes) ? axes.front() : 0;
  Value moved = x;
  for (int64_t i = 0; i < std::ssize(axes); ++i) moved = move_axis(moved, axes[i], place + i);
  return gather(with_joined_axes(moved, place, std::ssize(axes)), place, joined_index(x, indices), false);
}

Value index_put(Call& call) {
  const Value x = call[0];
  const Values indices = call.values("indices");
  const Shape axes = indexed_axes(indices);
  const Value values = call.value("values");
  const Value& mask = indices[axes.at(0)];
  const int64_t inner_axes = x.rank() - axes[0] - mask.rank();
  if (axes.size() == 1 && mask.type() == at::kBool && (values.count() == 1 || values.rank() <= inner_axes)) {
    Shape shape = mask.shape();
    shape.insert(shape.end(), inner_axes, 1);
    const Value filling = values.count() == 1 ? reshape(values, {}) : values;
    return where(reshape(mask, shape), call.flag("accumulate") ? x + filling : filling, x);
  }
  if (call.flag("accumulate") || !std::ranges::all_of(indices, &Value::is_constant)) {
    supported_if(are_neighbours(axes), "indices that depend on the input must be those of neighbouring axes");
    const Value joined = joined_index(x, indices);
    const Value whole = with_joined_axes(x, axes[0], std::ssize(axes));
    Shape flat = whole.shape();
    flat[axes[0]] = joined.count();
    Shape shape = flat;
    shape.insert(shape.erase(shape.begin() + axes[0]), joined.example.sizes().begin(), joined.example.sizes().end());
    const Value source = reshape(values.count() == element_count(shape) ? values : expand(values, shape), flat);
    return reshape(write_slices(whole, axes[0], joined, source, call.flag("accumulate")), x.shape());
  }
  c10::List<std::optional<at::Tensor>> constants;
  for (const Value& each : indices)
    constants.push_back(each.defined() ? std::optional(each.constant("indices")) : std::nullopt);
  const at::Tensor positions = at::index(numbered(x.shape()), constants);
  const Shape shape = positions.sizes().vec();
  return put(x, positions, values.count() == positions.numel() ? reshape(values, shape) : expand(values, shape));
}

/// Writes into the positions that `view` finds in x.
template <class View>
Rule writing(std::string_view names, const View& view) {
  return {names, [=](Call& call) {
            const at::Tensor positions = view(call, numbered(call[0].shape()));
            const Value source = call.value(call.has("src") ? "src" : call.has("source") ? "source" : "value");
            return positions.numel() == 0
                       ? call[0]
                       : put(call[0], positions, expand(cast(source, call[0].type()), positions.sizes().vec()));
          }};
}

Value index_write(Call& call) {
  const int64_t axis = call[0].axis(call.integer("dim"));
  const Value indices = flatten(call.value("index"));
  Shape shape = call.shape();
  shape[axis] = indices.count();
  const Value given = cast(call.value(call.has("source") ? "source" : "value"), call[0].type());
  const Value source = expand(scaled(given, call.scalar("alpha", 1)), shape);
  const bool adds = call.name() == "index_add";
  if (adds || !indices.is_constant()) return write_slices(call[0], axis, indices, source, adds);
  return indices.count() == 0 ? call[0]
                              : put(call[0], numbered(call.shape()).index_select(axis, indices.example), source);
}

/// Each pixel gathers the elements of the windows that cover it, and a zero where there are fewer than elsewhere.
Value fold(Call& call) {
  const Shape size = call.integers("output_size");
  const at::Tensor pixels = numbered({1, size[0], size[1]}).add(1).to(at::kDouble);
  const at::Tensor targets = at::im2col(pixels, call.integers("kernel_size"), call.integers("dilation"),
                                        call.integers("padding"), call.integers("stride"))
                                 .flatten()
                                 .to(at::kLong);
  const at::Tensor counts = at::bincount(targets, {}, pixels.numel() + 1);
  const at::Tensor ends = counts.cumsum(0).unsqueeze(1);
  const int64_t most_terms = std::max<int64_t>(counts.slice(0, 1).max().item<int64_t>(), 1);
  const at::Tensor ranks = ends.slice(0, 0, -1) + at::arange(most_terms);
  const at::Tensor sources = targets.argsort().take(ranks.clamp_max(targets.numel() - 1)) + 1;
  const Value planes = emit(hir::Pad{{0, 1}, {0, 0}}, {reshape(call[0], {-1, targets.numel()})});
  const Value terms = pick(planes, 1, sources * ranks.lt(ends.slice(0, 1)));
  return reshape(reduce(terms, hir::Reduce::Kind::Sum, {2}), call.shape());
}

Value bucketize(Call& call) {
  const Value x = unsqueeze(call[0], -1);
  const Value passed = call.flag("right") ? logical_not(less(x, call[1])) : less(call[1], x);
  return reshape(reduce(passed, hir::Reduce::Kind::Sum, {-1}), call.shape());
}

/// Compares each index with every position, so its cost is their product.
Value scatter(Call& call) {
  const Value x = call[0];
  const Value indices = call.value("index");
  const int64_t axis = x.axis(call.integer("dim"));
  const bool adds = call.name() == "scatter_add" || call.text("reduce") == "add";
  supported_if(adds || !call.has("reduce"), "it can only replace or add");
  Value source = cast(call.value(call.has("src") ? "src" : "value"), x.type());
  for (int64_t each = 0; each < source.rank(); ++each) source = slice(source, each, 0, indices.size(each));
  if (indices.is_constant() && !adds) {
    return put(x, numbered(x.shape()).gather(axis, indices.example), expand(source, indices.shape()));
  }
  supported_if(indices.size(axis) <= 128, "at most 128 indices along the axis can depend on the input");
  Shape shape(x.rank(), 1);
  shape[axis] = x.size(axis);
  Value result = x;
  for (int64_t i = 0; i < indices.size(axis); ++i) {
    const Value hit = equal(slice(indices, axis, i, 1), numbered(shape));
    const Value written = source.rank() == 0 ? source : slice(source, axis, i, 1);
    supported_if(hit.shape() == x.shape(), "its indices must cover all other axes");
    result = where(hit, adds ? result + written : written, result);
  }
  return result;
}

Value one_hot(Call& call) {
  supported_if(call.integer("num_classes") > 0, "it needs num_classes");
  return equal(unsqueeze(call[0], -1), at::arange(call.integer("num_classes")));
}

}  // namespace

Rules indexing_rules() {
  using Positions = const at::Tensor&;
  return {
      {"embedding", embedding},
      {"embedding_bag _embedding_bag _embedding_bag_forward_only", embedding_bag},
      {"index_select", [](Call& c) { return gather(c[0], c.integer("dim"), flatten(c.value("index")), false); }},
      {"take", [](Call& c) { return gather(flatten(c[0]), 0, c[1], true); }},
      {"gather", gather_elements},
      {"index _unsafe_index", index},
      {"index_put _index_put_impl", index_put},
      writing("slice_scatter",
              [](Call& c, Positions all) {
                return all.slice(c.integer("dim"), c.integer("start"), c.integer("end", all.numel()),
                                 c.integer("step"));
              }),
      writing("select_scatter",
              [](Call& c, Positions all) { return all.select(c.integer("dim"), c.integer("index")); }),
      {"index_copy index_fill index_add", index_write},
      {"col2im", fold},
      {"bucketize", bucketize},
      {"scatter scatter_add", scatter},
      {"one_hot", one_hot},
  };
}

}  // namespace itc::frontend
