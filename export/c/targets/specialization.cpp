#include "export/c/targets/specialization.hpp"

#include <fmt/ranges.h>

#include "export/c/text.hpp"
#include "ir/lir/elements.hpp"

namespace itc::c {

Specialization& Specialization::set(std::string_view member, int64_t value) {
  fields_.push_back(fmt::format(".{} = {}", member, value));
  return *this;
}

Specialization& Specialization::set(std::string_view member, const lir::Window& window) {
  fields_.push_back(fmt::format(".{} = {{{}, {}, {}, {}, {}, {}}}", member, window.input, window.output, window.kernel,
                                window.stride, window.dilation, window.pad_before));
  return *this;
}

Specialization& Specialization::set_output(std::string_view member, const lir::Tensor& tensor) {
  const Quantizer& y = tensor.quantizer;
  fields_.push_back(
      fmt::format(".{} = {{{}, {}, {}, {}}}", member, lir::element_size(tensor), y.zero_point, y.min, y.max));
  return *this;
}

Specialization& Specialization::pass_matrices(Unit& unit, const Site& site, const Operands& operands) {
  const auto& op = std::get<lir::MatMul>(site.node.op);
  fields_.push_back(
      fmt::format(".walk = {{{}, {}, {}, {}}}", op.batch.size(), element_count(op.batch), op.rows, op.columns));
  std::vector<int32_t> axes(op.batch.begin(), op.batch.end());
  for (const size_t i : {0, 1}) {
    const lir::View& view = i == 0 ? op.a : op.b;
    axes.insert(axes.end(), view.strides.begin(), view.strides.end() - 2);
    fields_.push_back(fmt::format(".{} = {{{}, {}, {}, {}, {}}}", "ab"[i], lir::element_size(site.input(i)),
                                  site.input(i).quantizer.zero_point, view.offset, view.strides.end()[-2],
                                  view.strides.back()));
  }
  read(axes.empty() ? "NULL" : unit.constant(axes));
  return read(operands.input(0)).read(operands.input(1)).write(operands.outputs[0]).write(operands.scratch);
}

Specialization& Specialization::pass(std::string_view type, std::string value) {
  arguments_.push_back(fmt::format("p{}", passed_.size()));
  parameters_.push_back(fmt::format("{} {}", type, arguments_.back()));
  passed_.push_back(std::move(value));
  return *this;
}

Specialization& Specialization::fix(std::string value) {
  arguments_.push_back(std::move(value));
  return *this;
}

std::string Specialization::call(Unit& unit, int64_t code_bytes) const {
  const auto list = [](const std::vector<std::string>& items) { return fmt::to_string(fmt::join(items, ", ")); };
  unit.include(header_);
  const std::string text = fill_template("specialized", {{"result", "void"},
                                                         {"return", ""},
                                                         {"parameters", list(parameters_)},
                                                         {"type", kernel_},
                                                         {"fields", list(fields_)},
                                                         {"kernel", kernel_},
                                                         {"arguments", list(arguments_)}});
  return fmt::format("{}({});\n", unit.define(kernel_ + "_for", text, code_bytes), list(passed_));
}

}  // namespace itc::c
