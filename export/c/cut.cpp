#include "export/c/cut.hpp"

#include <algorithm>
#include <numeric>

#include "export/c/storage.hpp"
#include "ir/lir/elements.hpp"
#include "ir/overloaded.hpp"

namespace itc::c {
namespace {

template <class Op>
concept Binary = requires(Op op) { op.shape, op.a, op.b; };

/// The shape of an elementwise operator and its view of each input. Other operators have no views.
struct Elementwise {
  Shape shape;
  std::vector<lir::View> views;
};

Elementwise as_elementwise(const lir::Op& op) {
  return std::visit(Overloaded{
                        [](const lir::Select& s) { return Elementwise{s.shape, {s.condition, s.a, s.b}}; },
                        [](const lir::Copy& copy) { return Elementwise{copy.shape, {copy.x}}; },
                        []<class Op>(const Op& other) {
                          if constexpr (Binary<Op>) return Elementwise{other.shape, {other.a, other.b}};
                          return Elementwise{};
                        },
                    },
                    op);
}

bool divide(int64_t& size, int64_t rows) {
  if (size % rows != 0) return false;
  size /= rows;
  return true;
}

size_t leading_axis(const Shape& shape) {
  return std::ranges::find_if(shape, [](int64_t size) { return size != 1; }) - shape.begin();
}

bool divide(Shape& shape, int64_t rows) {
  const size_t axis = leading_axis(shape);
  return axis < shape.size() && divide(shape[axis], rows);
}

bool shrink(lir::Op& op, int64_t rows) {
  const auto shrink_pad = [&](lir::Pad& pad) {
    const size_t axis = leading_axis(pad.shape);
    for (size_t k = 0; k <= axis && k < pad.shape.size(); ++k) {
      if (pad.before[k] != 0 || pad.after[k] != 0) return false;
    }
    return divide(pad.shape, rows);
  };
  const auto shrink_rescale = [&](lir::Rescale& rescale) {
    lir::Axis& axis = rescale.axis;
    return divide(axis.outer, rows) || (axis.length == 1 && divide(axis.inner, rows));
  };
  return std::visit(Overloaded{
                        shrink_pad,
                        shrink_rescale,
                        [](lir::Table&) { return true; },
                        [&](lir::Concat& concat) { return divide(concat.outer, rows); },
                        [&](lir::Normalize& normalize) { return divide(normalize.rows, rows); },
                        [&](lir::Copy& copy) { return divide(copy.shape, rows); },
                        [&]<class Op>(Op& other) {
                          if constexpr (Binary<Op>) return divide(other.shape, rows);
                          return false;
                        },
                    },
                    op);
}

std::optional<Cut::Input> cut_input(const lir::Program& program, const lir::Node& node, size_t index, int64_t rows) {
  const lir::Tensor& tensor = program.tensors[node.inputs[index]];
  if (std::holds_alternative<lir::Table>(node.op) && index == 1) return Cut::Input{};
  const Elementwise elementwise = as_elementwise(node.op);
  Cut::Input input{.by_row = true, .advance = tensor.bytes() / rows};
  if (!elementwise.views.empty() && !reads_in_order(program, node, index)) {
    const size_t axis = leading_axis(elementwise.shape);
    const int64_t elements = elementwise.views[index].strides[axis] * (elementwise.shape[axis] / rows);
    input = {.advance = elements * lir::element_size(tensor)};
    if (input.advance % std::gcd(tensor.bytes(), 4) != 0) return {};
  }
  // A kernel may pack a constant, and would then see only its first row.
  if (tensor.is_constant() && input.advance != 0) return {};
  return input;
}

}  // namespace

std::optional<Cut> cut_into_rows(const lir::Program& program, const lir::Node& node, int64_t rows) {
  if (rows < 2 || node.outputs.size() != 1 || row_window(node.op) != nullptr) return {};
  lir::Node part{.layer = node.layer, .op = node.op};
  if (program.tensors[node.outputs[0]].count() % rows != 0 || !shrink(part.op, rows)) return {};
  Cut cut;
  const auto add_tensor = [&](lir::TensorId id, bool by_row) {
    lir::Tensor& tensor = cut.program.tensors.emplace_back(program.tensors[id]);
    if (by_row) tensor.shape = {tensor.count() / rows};
    return static_cast<lir::TensorId>(cut.program.tensors.size() - 1);
  };
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    const std::optional<Cut::Input> input = cut_input(program, node, i, rows);
    if (!input) return {};
    cut.inputs.push_back(*input);
    part.inputs.push_back(add_tensor(node.inputs[i], input->by_row));
  }
  part.outputs.push_back(add_tensor(node.outputs[0], true));
  cut.program.nodes.push_back(std::move(part));
  return cut;
}

const lir::Window* row_window(const lir::Op& op) {
  if (const auto* conv = std::get_if<lir::Conv>(&op)) return &conv->rows;
  if (const auto* pool = std::get_if<lir::Pool>(&op)) return &pool->rows;
  return nullptr;
}

int64_t image_count(const lir::Op& op) {
  if (const auto* conv = std::get_if<lir::Conv>(&op)) return conv->batch;
  if (const auto* pool = std::get_if<lir::Pool>(&op)) return pool->batch;
  return 1;
}

bool reads_in_order(const lir::Program& program, const lir::Node& node, size_t input) {
  if (program.tensors[node.inputs[input]].count() != program.tensors[node.outputs[0]].count()) return false;
  const auto is = [&]<class... Ops>() { return (std::holds_alternative<Ops>(node.op) || ...); };
  if (is.operator()<lir::Rescale, lir::Table, lir::Softmax, lir::Normalize>()) return input == 0;
  const Elementwise elementwise = as_elementwise(node.op);
  return !elementwise.views.empty() && is_contiguous(elementwise.views[input], elementwise.shape);
}

}  // namespace itc::c
