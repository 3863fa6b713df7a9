// Constants, shapes and indexing.

#include <ATen/ATen.h>

#include "frontend/files/limits.hpp"
#include "frontend/readers/onnx/operation.hpp"

namespace itc::frontend::onnx_import {
namespace {

using Op = const Operation&;

Datum constant(Op op) {
  if (op.has("value")) return op.attribute("value").datum;
  if (op.has("value_int")) return at::scalar_tensor(op.integer("value_int"), at::kLong);
  if (op.has("value_ints")) return at::tensor(op.integers("value_ints"), at::kLong);
  if (op.has("value_float")) return at::scalar_tensor(op.real("value_float", 0), at::kFloat);
  op.supported_if(op.has("value_floats"), "text or a sparse tensor");
  return at::tensor(op.reals("value_floats"), at::kFloat);
}

at::Tensor filled(Op op) {
  const at::Tensor value = op.has("value") ? op.attribute("value").datum.tensor : at::zeros({});
  return value.reshape({}).expand(op.integers("", 0)).clone();
}

at::Tensor eye(Op op) {
  const at::Tensor diagonal = at::arange(op[0].size(0)).unsqueeze(1) + op.integer("k", 0) == at::arange(op[0].size(1));
  return diagonal.to(op.has("dtype") ? scalar_type(op.integer("dtype")) : op[0].scalar_type());
}

at::Tensor range(Op op) {
  const at::Scalar start = op.constant(0).item();
  const at::Scalar end = op.constant(1).item();
  const at::Scalar step = op.constant(2).item();
  const bool is_empty = (end.toDouble() - start.toDouble()) * step.toDouble() <= 0;
  return is_empty ? at::zeros({0}, op[0].scalar_type()) : at::arange(start, end, step, op[0].scalar_type());
}

/// The sizes, where the first may depend on the data.
at::Tensor sizes_of(Op op) {
  const at::Tensor sizes = at::tensor(op[0].sizes(), at::kLong);
  const at::Tensor length = op.tracer.run_time_length(op[0]);
  return length.defined() ? at::cat({length.view({1}), sizes.slice(0, 1)}) : sizes;
}

Datum shape(Op op) {
  Datum result = sizes_of(op).slice(0, op.integer("start", 0), op.integer("end", kMaxRank));
  if (result.tensor.numel() == op[0].dim() && op.tracer.depends_on_input(result.tensor)) result.shape_of = op[0];
  return result;
}

at::Tensor expand(Op op) {
  // PyTorch's exporter expands the indices of a mask to their own shape.
  if (op.has(1) && op[0].is_same(op.inputs[1].shape_of)) return op[0];
  return op[0].expand(at::infer_size(op[0].sizes(), op.integers("", 1)));
}

at::Tensor reshape(Op op) {
  Shape shape = op.integers("shape", 1);
  for (size_t i = 0; i < shape.size() && !op.flag("allowzero"); ++i) {
    if (shape[i] == 0) shape[i] = op[0].size(i);
  }
  return op[0].reshape(shape);
}

at::Tensor flatten(Op op) {
  const int64_t given = op.integer("axis", 1);
  const int64_t axis = given == op[0].dim() ? given : op.axis(1);
  if (axis == 1 && op[0].dim() > 1) return op[0].flatten(1);
  op.valid_if(axis <= op[0].dim(), "axis");
  return op[0].reshape({element_count(op[0].sizes().slice(0, axis)), element_count(op[0].sizes().slice(axis))});
}

at::Tensor unsqueeze(Op op) {
  Shape axes = op.integers("axes", 1);
  for (int64_t& axis : axes) axis = c10::maybe_wrap_dim(axis, op[0].dim() + std::ssize(axes));
  std::ranges::sort(axes);
  return std::accumulate(axes.begin(), axes.end(), op[0], at::unsqueeze);
}

at::Tensor transpose(Op op) {
  Shape order = op.integers("perm");
  for (int64_t axis = op[0].dim(); !op.has("perm") && axis-- > 0;) order.push_back(axis);
  return order == Shape{1, 0} && op.inputs[0].transposed.defined() ? op.inputs[0].transposed : op[0].permute(order);
}

at::Tensor slice(Op op) {
  const Shape starts = op.integers("starts", 1);
  const Shape ends = op.integers("ends", 2);
  const Shape axes = op.integers("axes", 3);
  const Shape steps = op.integers("steps", 4);
  at::Tensor x = op[0];
  for (size_t i = 0; i < starts.size(); ++i) {
    const int64_t axis = axes.empty() ? static_cast<int64_t>(i) : axes.at(i);
    const int64_t size = x.size(axis);
    const int64_t step = steps.empty() ? 1 : std::clamp(steps.at(i), -size - 1, size + 1);
    if (step >= 0) {
      x = x.slice(axis, starts[i], ends.at(i), step);
    } else if (size > 0) {
      const auto position = [&](int64_t at, int64_t least) {
        return std::clamp(at < 0 ? at + size : at, least, size - 1);
      };
      const int64_t first = position(starts[i], 0);
      x = x.index_select(axis, at::arange(first, std::min(first, position(ends.at(i), -1)), step));
    }
  }
  return x;
}

Tensors split(Op op) {
  const int64_t axis = op.axis(0);
  if (const Shape sizes = op.integers("split", 1); !sizes.empty()) return op[0].split_with_sizes(sizes, axis);
  op.valid_if(!op.node.outputs.empty(), "output");
  const int64_t count = std::ssize(op.node.outputs);
  const int64_t size = (op[0].size(axis) + count - 1) / count;
  Tensors parts;
  for (int64_t i = 0; i < count; ++i) parts.push_back(op[0].slice(axis, i * size, (i + 1) * size));
  return parts;
}

at::Tensor pad(Op op) {
  const int64_t rank = op[0].dim();
  const Shape amounts = op.integers("pads", 1);
  const Shape axes = op.integers("", 3);
  const size_t count = axes.empty() ? rank : axes.size();
  op.valid_if(amounts.size() == 2 * count, "pads");
  Shape before(rank);
  Shape after(rank);
  for (size_t i = 0; i < count; ++i) {
    const int64_t axis = axes.empty() ? i : c10::maybe_wrap_dim(axes[i], rank, false);
    before[axis] = amounts[i];
    after[axis] = amounts[count + i];
  }
  const std::string mode = op.text("mode", "constant");
  if (mode == "constant") {
    const std::vector<double> value = op.reals("value", 2);
    return at::constant_pad_nd(op[0], pads_for_aten(before, after), value.empty() ? 0 : value[0]);
  }
  // ATen pads only the last axes in these modes, and by less than their size.
  at::Tensor x = op[0];
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (before[axis] == 0 && after[axis] == 0) continue;
    const int64_t size = x.size(axis);
    const at::Tensor places = at::arange(-before[axis], size + after[axis]);
    const at::Tensor sources = mode == "edge" || size == 1 ? places.clamp(0, size - 1)
                               : mode == "wrap" ? places.remainder(size)
                                                : size - 1 - (places.remainder(2 * size - 2) - size + 1).abs();
    x = x.index_select(axis, sources);
  }
  return x;
}

at::Tensor depth_to_space(Op op) {
  const at::Tensor& x = op[0];
  const int64_t block = op.integer("blocksize");
  op.valid_if(x.dim() == 4 && block > 0 && block <= kMaxItems, "blocksize");
  if (op.text("mode", "DCR") == "CRD") return at::pixel_shuffle(x, block);
  return x.reshape({x.size(0), block, block, -1, x.size(2), x.size(3)})
      .permute({0, 3, 4, 1, 5, 2})
      .reshape({x.size(0), -1, x.size(2) * block, x.size(3) * block});
}

at::Tensor space_to_depth(Op op) {
  const at::Tensor& x = op[0];
  const int64_t block = op.integer("blocksize");
  return x.unflatten(3, {-1, block}).unflatten(2, {-1, block}).permute({0, 3, 5, 1, 2, 4}).flatten(1, 3);
}

c10::List<std::optional<at::Tensor>> index_list(const Tensors& indices, int64_t skipped_axes = 0) {
  c10::List<std::optional<at::Tensor>> list;
  list.resize(skipped_axes);
  for (const at::Tensor& each : indices) list.push_back(each.to(at::kLong));
  return list;
}

at::Tensor gather(Op op) {
  const int64_t axis = op.axis(0);
  if (op[1].dim() == 0 && op.is_constant(1)) return op[0].select(axis, op[1].item<int64_t>());
  const bool is_table = axis == 0 && op[0].dim() == 2 && op[0].is_floating_point() && op.is_constant(0);
  return is_table && !op.is_constant(1) ? at::embedding(op[0], op[1]) : at::index(op[0], index_list({op[1]}, axis));
}

at::Tensor from_front(Op op, int64_t axis) {
  const at::Tensor indices = op[1].to(at::kLong);
  return at::where(indices < 0, indices + op[0].size(axis), indices);
}

at::Tensor gather_tuples(Op op) {
  const at::Tensor shape_of_result = op[1].select(-1, 0);
  Tensors indices;
  for (int64_t axis = 0; axis < op.integer("batch_dims", 0); ++axis) {
    indices.push_back(along(at::arange(op[0].size(axis)), axis, shape_of_result));
  }
  std::ranges::copy(op[1].unbind(-1), std::back_inserter(indices));
  return at::index(op[0], index_list(indices));
}

bool accumulates(Op op) {
  const std::string reduction = op.text("reduction", "none");
  op.supported_if(reduction == "none" || reduction == "add", "a reduction other than add");
  return reduction == "add";
}

at::Tensor scatter(Op op) {
  const int64_t axis = op.axis(0);
  return accumulates(op) ? op[0].scatter_add(axis, from_front(op, axis), op[2])
                         : op[0].scatter(axis, from_front(op, axis), op[2]);
}

at::Tensor one_hot(Op op) {
  const int64_t depth = op.integers("", 1).at(0);
  const at::Tensor indices = op[0].to(at::kLong).unsqueeze(op.integer("axis", -1));
  const at::Tensor classes =
      along(at::arange(depth), c10::maybe_wrap_dim(op.integer("axis", -1), indices.dim()), indices);
  return at::where(indices.eq(classes) | indices.eq(classes - depth), op[2][1], op[2][0]);
}

Datum nonzero(Op op) {
  const at::Tensor rows = op[0].nonzero();
  Datum result = rows.t();
  result.transposed = rows;
  return result;
}

at::Tensor compress(Op op) {
  const int64_t axis = op.axis(0);
  const at::Tensor x = op.has("axis") ? op[0] : op[0].flatten();
  c10::List<std::optional<at::Tensor>> mask = index_list({}, axis);
  mask.push_back(op[1]);
  return at::index(x.narrow(axis, 0, op[1].numel()), mask);
}

Tensors unique(Op op) {
  const bool gives_positions = op.node.outputs.size() > 1 && !op.node.outputs[1].empty();
  op.supported_if(!op.has("axis") && op.flag("sorted", true), "an axis or unsorted values");
  const auto [values, inverse, counts] = at::_unique2(op[0].flatten(), true, true, true);
  const at::Tensor positions = at::zeros({1}, at::kLong);
  if (gives_positions) op.tracer.add_unknown("Unique's first positions", {positions});
  return {values, positions, inverse, counts};
}

Datum sequence_of(Tensors tensors) {
  Datum result;
  result.sequence = std::move(tensors);
  return result;
}

Datum split_to_sequence(Op op) {
  const int64_t axis = op.axis(0);
  if (!op.has(1)) return sequence_of(op.flag("keepdims", true) ? op[0].split(1, axis) : op[0].unbind(axis));
  const Shape sizes = op.integers("", 1);
  return sequence_of(op[1].dim() == 0 ? op[0].split(sizes[0], axis) : op[0].split_with_sizes(sizes, axis));
}

/// A position in the first input's sequence; without one, its end.
size_t place_in_sequence(Op op, size_t input) {
  const int64_t size = std::ssize(op.inputs.at(0).sequence);
  const int64_t given = op.has(input) ? op.constant(input).item<int64_t>() : size;
  op.valid_if(given >= -size && given <= size, "position");
  return given < 0 ? given + size : given;
}

Datum insert_in_sequence(Op op) {
  Tensors sequence = op.inputs.at(0).sequence;
  sequence.insert(sequence.begin() + place_in_sequence(op, 2), op[1]);
  return sequence_of(std::move(sequence));
}

at::Tensor join_sequence(Op op) {
  const Tensors& sequence = op.inputs.at(0).sequence;
  return op.flag("new_axis") ? at::stack(sequence, op.integer("axis")) : at::cat(sequence, op.integer("axis"));
}

}  // namespace

Spellings movement_spellings() {
  return {
      {"Identity", [](Op op) { return op.inputs.at(0); }},
      {"Constant", constant},
      {"ConstantOfShape", filled},
      {"EyeLike", eye},
      {"Range", range},
      {"Shape", shape},
      {"Size", [](Op op) { return sizes_of(op).prod(); }},
      {"Reshape", reshape},
      {"Flatten", flatten},
      {"Squeeze",
       [](Op op) { return op.has("axes") || op.has(1) ? op[0].squeeze(op.integers("axes", 1)) : op[0].squeeze(); }},
      {"Unsqueeze", unsqueeze},
      {"Transpose", transpose},
      {"Expand", expand},
      {"Tile", [](Op op) { return op[0].repeat(op.integers("", 1)); }},
      {"Slice", slice},
      {"Split", split},
      {"Concat", [](Op op) { return at::cat(op.all(), op.integer("axis")); }},
      {"Pad", pad},
      {"DepthToSpace", depth_to_space},
      {"SpaceToDepth", space_to_depth},
      {"Trilu",
       [](Op op) {
         const int64_t diagonal = op.has(1) ? op.integers("", 1).at(0) : 0;
         return op.flag("upper", true) ? op[0].triu(diagonal) : op[0].tril(diagonal);
       }},
      {"Gather", gather},
      {"GatherElements", [](Op op) { return op[0].gather(op.axis(0), from_front(op, op.axis(0))); }},
      {"GatherND", gather_tuples},
      {"Scatter ScatterElements", scatter},
      {"ScatterND", [](Op op) { return op[0].index_put(index_list(op[1].unbind(-1)), op[2], accumulates(op)); }},
      {"OneHot", one_hot},
      {"NonZero", nonzero},
      {"Compress", compress},
      {"Unique", unique},
      {"SequenceEmpty", [](Op) { return Datum(); }},
      {"SequenceConstruct", [](Op op) { return sequence_of(op.all()); }},
      {"SplitToSequence", split_to_sequence},
      {"SequenceInsert", insert_in_sequence},
      {"SequenceAt", [](Op op) { return op.inputs.at(0).sequence.at(place_in_sequence(op, 1)); }},
      {"SequenceLength", [](Op op) { return at::scalar_tensor(std::ssize(op.inputs.at(0).sequence), at::kLong); }},
      {"ConcatFromSequence", join_sequence},
  };
}

}  // namespace itc::frontend::onnx_import
