#include "export/onnx/write.hpp"

#include <ATen/ATen.h>

#include <algorithm>

#include "export/onnx/idioms.hpp"
#include "export/onnx/integer/nonlinear.hpp"
#include "export/onnx/integer/products.hpp"
#include "export/onnx/model_file.hpp"
#include "ir/hir/integers.hpp"

namespace itc::onnx_export {
namespace {

void write(const lir::Add& op, const IntegerSite& site) {
  const Term a = site.read(0, op.shape, op.a) * op.multiplier_a;
  const Term b = site.read(1, op.shape, op.b) * op.multiplier_b;
  site.finish(site.shift_down(a + b, op.offset, op.shift).expanded(op.shape));
}

void write(const lir::Multiply& op, const IntegerSite& site) {
  const Term a = site.read(0, op.shape, op.a) - site.zero_point(0);
  const Term b = site.read(1, op.shape, op.b) - site.zero_point(1);
  site.finish(site.requantize(a * b * op.multiplier, op.shift).expanded(op.shape));
}

void write(const lir::Divide& op, const IntegerSite& site) {
  const Term a = (site.read(0, op.shape, op.a) - site.zero_point(0)) * op.multiplier;
  const Term b = site.read(1, op.shape, op.b) - site.zero_point(1);
  site.finish(site.requantize(a / select(test("Equal", b, 0), b.scalar(1), b), op.shift).expanded(op.shape));
}

void write(const lir::Rescale& op, const IntegerSite& site) {
  const Term x = site.read(0, op.axis);
  const Term product = x * x.numbers(widened(op.multiplier), {-1, 1});
  site.finish(site.shift_down(product + x.numbers(op.offset, {-1, 1}), 0, op.shift));
}

/// Replaces an axis of x by two: [first.size()][taps].
Term windows_of(const Term& x, int64_t axis, const at::Tensor& first, int64_t taps, int64_t dilation = 1) {
  Shape shape = x.shape;
  shape[axis] = taps;
  shape.insert(shape.begin() + axis, first.numel());
  if (first.numel() == 1) return x.sliced(axis, first.item<int64_t>(), taps, dilation).reshaped(shape);
  return x.moved(gather_windows(*x.builder, x.id, axis, first, taps, dilation), shape);
}

void write(const lir::Pool& op, const IntegerSite& site) {
  const bool is_max = op.kind == lir::Pool::Kind::Max;
  Term x = site.read(0, Shape{op.batch, op.rows.input, op.columns.input, op.channels});
  if (!is_max) x = x - site.zero_point(0);
  x = x.padded({0, op.rows.pad_before, op.columns.pad_before, 0}, {0, pad_after(op.rows), pad_after(op.columns), 0},
               is_max ? std::min(x.bounds.low, site.limits().low) : 0);
  for (const auto& [axis, window] : {std::pair{1, op.rows}, std::pair{2, op.columns}}) {
    Shape shape = x.shape;
    shape[axis] = window.output;
    const Term taps = windows_of(x, axis, at::arange(window.output) * window.stride, window.kernel, window.dilation);
    x = (is_max ? maximum(taps, axis + 1) : sum(taps, axis + 1)).reshaped(shape);
  }
  site.finish(is_max ? clamp(x, site.limits()) : site.requantize(x * op.multiplier, op.shift));
}

void write(const lir::Resample& op, const IntegerSite& site) {
  const Term x = site.read(0, op.axis) - site.zero_point(0);
  const Term taps = windows_of(x, 1, at::tensor(op.first), op.taps);
  const Term sums = sum(taps * x.numbers(widened(op.weights), {-1, op.taps, 1}), 2);
  site.finish(site.requantize(sums * op.multiplier, op.shift));
}

void write(const lir::Reduce& op, const IntegerSite& site) {
  using enum lir::Reduce::Kind;
  const Term x = site.read(0, op.axis);
  if (op.kind == Sum) return site.finish(site.requantize(sum(x - site.zero_point(0), 1) * op.multiplier, op.shift));
  if (op.kind == Max || op.kind == Min) {
    return site.finish(clamp(op.kind == Max ? maximum(x, 1) : minimum(x, 1), site.limits()));
  }
  const Id position = site.builder.add(op.kind == ArgMax ? "ArgMax" : "ArgMin", {x.as(at::kInt).id}, {{"axis", 1}});
  site.finish({&site.builder, position, at::kLong, {op.axis.outer, 1, op.axis.inner}, {0, op.axis.length - 1}});
}

void write(const lir::Gather& op, const IntegerSite& site) {
  const Shape shape{op.axis.outer, op.count, op.axis.inner};
  const Term x = site.read(0, op.axis);
  Term index = site.read(1, shape, op.index).promoted();
  // ONNX always counts negative indices from the end, so one that must stop the run is moved past it.
  if (!op.from_end && index.bounds.low < 0) index = select(test("Less", index, 0), x.scalar(op.axis.length), index);
  if (index.shape[0] == 1 && index.shape[2] == 1) {
    return site.finish(x.gathered(1, index.reshaped({index.shape[1]})).expanded(shape));
  }
  site.finish(x.moved(site.builder.add("GatherElements", {x.id, index.expanded(shape).id}, {{"axis", 1}}), shape));
}

void write(const lir::Copy& op, const IntegerSite& site) {
  site.finish(site.read(0, op.shape, op.x).expanded(op.shape));
}

void write(const lir::Concat& op, const IntegerSite& site) {
  std::vector<Id> parts;
  Term joined{.builder = &site.builder, .shape = {op.outer, 0}};
  for (size_t position = 0; position < site.node.inputs.size(); ++position) {
    const Term part = site.read(position, Shape{op.outer, site.input(position).count() / op.outer}).as(joined.type);
    parts.push_back(part.id);
    joined.shape[1] += part.shape[1];
    joined.bounds = position == 0 ? part.bounds : joined.bounds.joined(part.bounds);
  }
  joined.id = site.builder.add("Concat", parts, {{"axis", 1}});
  site.finish(joined);
}

void write(const lir::Pad& op, const IntegerSite& site) {
  site.finish(site.read(0, op.shape).padded(op.before, op.after, op.value));
}

void write(const lir::Compare& op, const IntegerSite& site) {
  const Term a = site.read(0, op.shape, op.a) * op.multiplier_a;
  const Term difference = (a + site.read(1, op.shape, op.b) * op.multiplier_b + op.offset).promoted();
  const Id holds = compare(site.builder, op.relation, difference.id, site.builder.scalar(0, difference.type));
  site.finish(to_term(site.builder, {holds, difference.shape}).expanded(op.shape));
}

void write(const lir::Select& op, const IntegerSite& site) {
  const Condition is_false = test("Equal", site.read(0, op.shape, op.condition), 0);
  const Term a = site.read(1, op.shape, op.a);
  site.finish(select(is_false, site.read(2, op.shape, op.b), a).expanded(op.shape));
}

/// `rows`, which holds elements of `like` and whose length depends on the data, filled up to the shape of `like`.
Term filled(Id rows, const Term& like, int64_t filler) {
  const Id value = like.builder->scalar(static_cast<double>(filler), like.type);
  Term result = like.moved(fill_rows(*like.builder, rows, like.shape, value), like.shape);
  result.bounds = like.bounds.joined({filler, filler});
  return result;
}

void write(const lir::Compact& op, const IntegerSite& site) {
  Builder& builder = site.builder;
  const Term x = site.read(0, Shape{op.rows, op.width}).promoted();
  const Id mask = builder.cast(site.read(1, Shape{op.rows}).id, at::kBool);
  const Id rows = builder.add("Compress", {x.id, mask}, {{"axis", 0}});
  site.finish(filled(rows, x, site.output_quantizer().zero_point));
  site.finish({&builder, count_rows(builder, rows), at::kLong, {1}, {0, op.rows}}, 1);
}

void write(const lir::Unique& /*op*/, const IntegerSite& site) {
  Builder& builder = site.builder;
  const int64_t length = site.input(0).count();
  const Term x = site.read(0, Shape{length}).as(at::kLong);
  const std::vector<Id> found = builder.add_with_outputs(4, "Unique", {x.id});
  const Term counts{&builder, found[3], at::kLong, x.shape, {0, length}};
  site.finish(filled(found[0], x, site.output_quantizer().zero_point));
  site.finish(counts.moved(builder.reshape(found[2], x.shape), x.shape), 1);
  site.finish(filled(counts.id, counts, 0), 2);
  site.finish(counts.moved(count_rows(builder, found[0]), {1}), 3);
}

/// The file holds no floats, so the meaning of its integers is given as text.
void describe(Model& model, const std::string& port, const Quantizer& quantizer) {
  model.metadata.emplace_back(port + ".scale", fmt::format("{}", quantizer.scale));
  model.metadata.emplace_back(port + ".zero_point", fmt::format("{}", quantizer.zero_point));
}

}  // namespace

void write_integer(const lir::Program& program, const std::filesystem::path& file) {
  Builder builder;
  std::vector<Term> terms(program.tensors.size());
  for (size_t position = 0; position < program.inputs.size(); ++position) {
    const lir::Port& port = program.inputs[position];
    const lir::Tensor& tensor = program.tensors[port.tensor];
    const std::string name = fmt::format("input{}", position);
    const at::ScalarType type = hir::scalar_type(tensor.type());
    const Id value = builder.input(name, type, fixed(port.stored_shape()));
    terms[port.tensor] = {&builder, value, type, port.stored_shape(), Bounds::of(type)};
    describe(builder.model(), name, tensor.quantizer);
  }
  for (const lir::Node& node : program.nodes) {
    builder.enter_layer(node.layer);
    std::visit([&](const auto& op) { write(op, IntegerSite{builder, program, terms, node}); }, node.op);
  }
  for (size_t position = 0; position < program.outputs.size(); ++position) {
    const lir::Port& port = program.outputs[position];
    const lir::Tensor& tensor = program.tensors[port.tensor];
    const std::string name = fmt::format("output{}", position);
    builder.enter_layer(name);
    const Term y = terms[port.tensor].reshaped(port.shape).as(hir::scalar_type(tensor.type()));
    Port declared{y.id, y.type, fixed(port.shape)};
    if (port.length) {
      declared.value = builder.first_rows(y.id, terms[*port.length].reshaped({1}).as(at::kLong).id);
      declared.shape[0] = name + "_rows";
    }
    builder.output(name, std::move(declared));
    describe(builder.model(), name, tensor.quantizer);
  }
  save(builder.model(), file);
}

}  // namespace itc::onnx_export
