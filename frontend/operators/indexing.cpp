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

Value index(Call& call) {
  const Value x = call[0];
  const Values indices = call.values("indices");
  const Shape axes = indexed_axes(indices);
  const Value& first = indices[axes.at(0)];
  if (axes.size() == 1 && first.type() != at::kBool) return gather(x, axes[0], first, true);
  if (std::ranges::all_of(indices, &Value::is_constant)) return take(x, call.run_with({{"self", numbered(x.shape())}}));
  if (axes == Shape{0}) return select_by_mask(x, first);

  // Several indices are one index into their axes joined. The result's axes go first unless those are neighbours.
  const bool are_neighbours = axes.back() - axes.front() + 1 == std::ssize(axes);
  const int64_t place = are_neighbours ? axes.front() : 0;
  Value moved = x;
  Value joined;
  for (int64_t i = 0; i < std::ssize(axes); ++i) {
    const Value& along = indices[axes[i]];
    supported_if(along.type() != at::kBool,
                 "a mask that depends on the input can only index the first axes, and alone");
    const int64_t size = x.size(axes[i]);
    const Value wrapped = where(less(along, 0), along + size, along);
    joined = i == 0 ? wrapped : joined * size + wrapped;
    moved = move_axis(moved, axes[i], place + i);
  }
  return gather(reshape(moved, moved.example.flatten(place, place + axes.size() - 1).sizes().vec()), place, joined,
                false);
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
  c10::List<std::optional<at::Tensor>> constants;
  for (const Value& each : indices)
    constants.push_back(each.defined() ? std::optional(each.constant("indices")) : std::nullopt);
  supported_if(!call.flag("accumulate"), "it cannot accumulate");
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
      writing("index_copy index_fill",
              [](Call& c, Positions all) {
                return all.index_select(c.integer("dim"), c.value("index").constant("index"));
              }),
      {"scatter scatter_add", scatter},
      {"one_hot", one_hot},
  };
}

}  // namespace itc::frontend
