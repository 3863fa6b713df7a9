#include <ATen/ATen.h>

#include "frontend/operators/table.hpp"

namespace itc::frontend {
namespace {

/// Keeps its node even if the shape stays, so that the layer is listed.
Value listed_reshape(const Call& call) { return emit(hir::Reshape{call.shape()}, {call[0]}); }

Value dropout(Call& call) {
  call.describe("Dropout", {{"p", call.real("p")}});
  return listed_reshape(call);
}

Value flatten_layer(Call& call) {
  call.describe("Flatten", {{"start_dim", call.integer("start_dim")}, {"end_dim", call.integer("end_dim")}});
  return listed_reshape(call);
}

Value view(Call& call) {
  supported_if(call.results[0].scalar_type() == call.arguments[0].toTensor().scalar_type(),
               "it reads bits as another type");
  return reshape(call[0], call.shape());
}

Value slice_rule(Call& call) {
  const int64_t axis = call.integer("dim");
  const int64_t size = call[0].size(axis);
  const int64_t start = call.integer("start");
  supported_if(!call[0].length || call[0].axis(axis) != 0 || start >= 0,
               "it counts from the end of an axis whose size depends on the data");
  return slice(call[0], axis, start < 0 ? std::max<int64_t>(start + size, 0) : start, call.results[0].size(axis),
               call.integer("step", 1));
}

Value select(Call& call) {
  const int64_t axis = call.integer("dim");
  return reshape(slice(call[0], axis, c10::maybe_wrap_dim(call.integer("index"), call[0].size(axis)), 1), call.shape());
}

Values split(Call& call) {
  const int64_t axis = call.integer("dim");
  Values parts;
  int64_t start = 0;
  for (const at::Tensor& result : call.results) {
    const int64_t count = call.name().starts_with("unbind") ? 1 : result.size(axis);
    parts.push_back(count == 0 ? Value(result) : reshape(slice(call[0], axis, start, count), result.sizes().vec()));
    start += count;
  }
  return parts;
}

Value join(Call& call) {
  const int64_t axis = call.integer("dim");
  Values parts = call.values("tensors");
  for (Value& part : parts)
    part = cast(call.name() == "stack" ? unsqueeze(part, axis) : part, call.results[0].scalar_type());
  return concat(parts, axis);
}

Value repeat(Call& call) {
  const Shape times = call.integers("repeats");
  Shape sizes = call[0].shape();
  sizes.insert(sizes.begin(), times.size() - sizes.size(), 1);
  Shape once;
  Shape repeated;
  for (size_t axis = 0; axis < times.size(); ++axis) {
    if (times[axis] > 1) once.push_back(1), repeated.push_back(times[axis]);
    if (sizes[axis] > 1) once.push_back(sizes[axis]), repeated.push_back(sizes[axis]);
  }
  return reshape(expand(reshape(call[0], once), repeated), call.shape());
}

Value flip(Call& call) {
  Value x = call[0];
  for (const int64_t axis : call.integers("dims")) x = pick(x, axis, at::arange(x.size(axis)).flip(0));
  return x;
}

Value roll(Call& call) {
  const Shape shifts = call.integers("shifts");
  const Shape axes = call.per_axis("dims", std::ssize(shifts), 0);
  Value x = call.integers("dims").empty() ? flatten(call[0]) : call[0];
  for (size_t i = 0; i < shifts.size(); ++i) x = pick(x, axes[i], at::arange(x.size(axes[i])).roll(shifts[i]));
  return reshape(x, call.shape());
}

Value pixel_shuffle(Call& call) {
  const int64_t factor = call.arguments[1].toInt();
  const Value x = call[0];
  const int64_t height = x.size(-2);
  const int64_t width = x.size(-1);
  const Value moved = call.name() == "pixel_shuffle"
                          ? permute(reshape(x, {-1, factor, factor, height, width}), {0, 3, 1, 4, 2})
                          : permute(reshape(x, {-1, height / factor, factor, width / factor, factor}), {0, 2, 4, 1, 3});
  return reshape(moved, call.shape());
}

Value channel_shuffle(Call& call) {
  const Value x = call[0];
  const int64_t groups = call.integer("groups");
  Shape shape = x.shape();
  shape[1] /= groups;
  shape.insert(shape.begin() + 1, groups);
  return reshape(transpose(reshape(x, shape), 1, 2), x.shape());
}

/// For any operator that only moves elements or adds zeros: LibTorch shows where each comes from.
Value rearranged(Call& call) {
  const Value x = call[0];
  const at::Tensor sources = call.run_with({{"self", numbered(x.shape()).add(1).to(at::kDouble)}}).to(at::kLong);
  if (sources.gt(0).all().item<bool>()) return take(x, sources - 1);
  return take(emit(hir::Pad{{1}, {0}}, {flatten(x)}), sources);
}

Value like(Call& call) {
  supported_if(!call[0].length || !call.name().ends_with("_like"), "its size would depend on the data");
  return call.results[0].clone();
}

Value copy(Call& call) {
  const Value source = call.name() == "zero" ? Value(0) : call[1];
  return expand(reshape(cast(source, call[0].type()), source.count() == 1 && !source.length ? Shape{} : source.shape()),
                call.shape());
}

}  // namespace

Rules shape_rules() {
  return {
      {"view reshape _unsafe_view _reshape_alias view_copy unflatten squeeze squeeze_copy unsqueeze unsqueeze_copy",
       view},
      {"flatten", flatten_layer},
      {"dropout native_dropout feature_dropout alpha_dropout feature_alpha_dropout", dropout},
      {"clone contiguous detach detach_copy alias alias_copy lift_fresh lift_fresh_copy _to_copy",
       [](Call& c) { return c[0]; }},
      {"permute permute_copy", [](Call& c) { return permute(c[0], c.integers("dims")); }},
      {"transpose transpose_copy t t_copy",
       [](Call& c) { return transpose(c[0], c.integer("dim0"), c.integer("dim1", 1)); }},
      {"expand expand_copy", [](Call& c) { return expand(c[0], c.shape()); }},
      {"slice slice_copy", slice_rule},
      {"select select_copy", select},
      {"split split_copy unsafe_split split_with_sizes split_with_sizes_copy unsafe_split_with_sizes unbind "
       "unbind_copy",
       split},
      {"cat stack", join},
      {"repeat", repeat},
      {"flip", flip},
      {"roll", roll},
      {"pixel_shuffle pixel_unshuffle", pixel_shuffle},
      {"channel_shuffle", channel_shuffle},
      {"im2col unfold_copy diagonal_copy diag_embed rot90", rearranged},
      {"zeros_like ones_like full_like empty_like new_zeros new_ones new_full new_empty new_empty_strided", like},
      {"copy fill zero", copy},
  };
}

}  // namespace itc::frontend
