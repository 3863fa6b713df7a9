#include "export/c/steps.hpp"

#include <fmt/format.h>

#include <cmath>

#include "export/c/text.hpp"
#include "ir/lir/elements.hpp"

namespace itc::c {
namespace {

/// Writes the function that makes one call of a node's kernel: `itc_stepN(arena, call)`.
class StepWriter {
 public:
  StepWriter(Unit& unit, const lir::Program& program, const Plan& plan, size_t group, const Way& way)
      : unit_(unit), program_(program), plan_(plan), group_(group), way_(way), node_(*way.node) {}

  [[nodiscard]] std::string text(size_t index) const {
    Operands operands{.input = [this](size_t i) { return input(i); },
                      .scratch = fmt::format("(void *)(arena + {})", plan_.arena.scratch[group_]),
                      .row = "row",
                      .row_count = row_count()};
    for (const lir::TensorId id : node_.outputs) operands.outputs.push_back(output(id));
    std::string body;
    if (way_.form == Way::Form::Rows) body += list_rows();
    if (way_.form != Way::Form::View) body += way_.kernel.write(unit_, operands);
    for (size_t i = 0; i < node_.outputs.size(); ++i) body += hook(node_.outputs[i], operands.outputs[i]);
    const int64_t calls = way_.calls_per_image();
    return fill_template("step", {{"layer", harmless(node_.layer)},
                                  {"op", std::string(lir::name_of(node_.op))},
                                  {"index", fmt::to_string(index)},
                                  {"image", way_.images > 1 ? fmt::format("call / {}", calls) : "0"},
                                  {"call", way_.images > 1 ? fmt::format("call % {}", calls) : "call"},
                                  {"rows_per_call", fmt::to_string(way_.rows_per_call)},
                                  {"body", indented(body)}});
  }

 private:
  [[nodiscard]] int64_t bytes(lir::TensorId id) const { return program_.tensors[id].bytes(); }

  [[nodiscard]] std::string row_count() const {
    if (way_.output_rows % way_.rows_per_call == 0) return fmt::to_string(way_.rows_per_call);
    return fmt::format("itc_min({}, {} - row)", way_.rows_per_call, way_.output_rows);
  }

  [[nodiscard]] int64_t rows_kept(lir::TensorId id, int64_t rows) const {
    const Group& group = plan_.groups[group_];
    for (size_t m = 0; m < group.members.size(); ++m) {
      if (group.members[m]->node->outputs[0] == id && group.ring_rows[m] > 0) return group.ring_rows[m];
    }
    return rows;
  }

  /// A pointer to char.
  [[nodiscard]] std::string start_of(lir::TensorId id) const {
    const lir::Tensor& tensor = program_.tensors[id];
    std::string start = tensor.is_constant() ? "(const char *)" + unit_.constant(tensor.data)
                                             : fmt::format("arena + {}", plan_.arena.tensors[id]);
    if (way_.images > 1 && (id == node_.inputs[0] || id == node_.outputs[0])) {
      start += fmt::format(" + image * {}", bytes(id) / way_.images);
    }
    return start;
  }

  [[nodiscard]] std::string row_of(lir::TensorId id) const {
    const int64_t rows = way_.output_rows;
    if (rows == 1) return start_of(id);
    const int64_t kept = rows_kept(id, rows);
    const std::string slot = kept == rows ? "row" : fmt::format("itc_ring_slot(row, {}, {})", rows, kept);
    return fmt::format("{} + {} * {}", start_of(id), slot, bytes(id) / way_.images / rows);
  }

  [[nodiscard]] std::string input(size_t index) const {
    if (way_.form == Way::Form::Rows && index == 0) return "rows";
    const Feed& feed = way_.feeds[index];
    const lir::TensorId id = node_.inputs[index];
    const std::string advance = feed.advance == 0 ? "" : fmt::format(" + row * {}", feed.advance);
    return fmt::format("(const void *)({}{})", feed.rows ? row_of(id) : start_of(id), advance);
  }

  [[nodiscard]] std::string output(lir::TensorId id) const { return fmt::format("(void *)({})", row_of(id)); }

  [[nodiscard]] std::string padding_row(const lir::Window& rows) const {
    const int64_t last = (way_.calls_per_image() * way_.rows_per_call - 1) * rows.stride - rows.pad_before +
                         (rows.kernel - 1) * rows.dilation;
    if (!way_.kernel.reads_pad_rows || (rows.pad_before <= 0 && last < rows.input)) return "NULL";
    const auto& conv = std::get<lir::Conv>(node_.op);
    std::vector<int64_t> values;
    for (int64_t x = 0; x < conv.columns.input; ++x)
      values.insert(values.end(), conv.pad_value.begin(), conv.pad_value.end());
    return unit_.constant(lir::encode(values, lir::element_size(program_.tensors[node_.inputs[0]])));
  }

  [[nodiscard]] std::string list_rows() const {
    const lir::Window& rows = *way_.feeds[0].rows;
    const lir::TensorId x = node_.inputs[0];
    return fmt::format(
        "const void *rows[{}];\nitc_point_at_rows(rows, {}, {}, {}, {}, {}, row * {} - {}, {}, {}, {}, {});\n",
        way_.rows_per_call * rows.kernel, start_of(x), padding_row(rows), bytes(x) / way_.images / rows.input,
        rows.input, rows_kept(x, rows.input), rows.stride, rows.pad_before, way_.rows_per_call, rows.stride,
        rows.kernel, rows.dilation);
  }

  [[nodiscard]] std::string hook(lir::TensorId id, const std::string& pointer) const {
    const lir::Tensor& tensor = program_.tensors[id];
    return fmt::format("ITC_HOOK(\"{0}\", {1}, {2}, (image * {3} + row) * {4}, {5} * {4});\n", harmless(tensor.name),
                       pointer, lir::element_size(tensor), way_.output_rows,
                       tensor.count() / way_.images / way_.output_rows, row_count());
  }

  Unit& unit_;
  const lir::Program& program_;
  const Plan& plan_;
  size_t group_;
  const Way& way_;
  const lir::Node& node_;
};

std::string call_alone(const Way& way, size_t index) {
  const int64_t calls = way.images * way.calls_per_image();
  const std::string loop = calls > 1 ? fmt::format("for (int32_t call = 0; call < {}; ++call) ", calls) : "";
  const std::string step = fmt::format("itc_step{}(arena, {})", index, calls > 1 ? "call" : "0");
  return loop + (way.kernel.can_fail ? fmt::format("if ({} != 0) return 1;\n", step) : step + ";\n");
}

std::string call_chain(Unit& unit, const Group& group, int64_t code_bytes) {
  std::string cases;
  for (size_t m = 0; m < group.members.size(); ++m) {
    cases += fmt::format("      case {}: itc_step{}(arena, call); break;\n", m, group.first + m);
  }
  const std::string text = fill_template("chain", {{"members", fmt::to_string(group.members.size())},
                                                   {"turns", unit.constant(group.turns)},
                                                   {"count", fmt::to_string(group.turns.size())},
                                                   {"cases", cases}});
  return unit.define("chain", text, code_bytes) + "(arena);\n";
}

}  // namespace

std::string write_steps(Unit& unit, const lir::Program& program, const Plan& plan, const Target& target,
                        std::vector<NodeCost>& costs) {
  const auto scaled = [&](int64_t bytes) { return std::llround(static_cast<double>(bytes) * target.code_size); };
  std::string statements;
  for (size_t g = 0; g < plan.groups.size(); ++g) {
    const Group& group = plan.groups[g];
    for (size_t m = 0; m < group.members.size(); ++m) {
      const Way& way = *group.members[m];
      const int64_t flash_before = unit.flash_bytes();
      unit.append(StepWriter(unit, program, plan, g, way).text(group.first + m), scaled(step_code_bytes(way)));
      costs[way.node - program.nodes.data()] = {.cycles = target.reports_cycles ? way.cycles : 0,
                                                .flash_bytes = unit.flash_bytes() - flash_before,
                                                .live_ram_bytes = plan.live_bytes[g]};
    }
    statements +=
        group.members.size() == 1 ? call_alone(*group.members[0], group.first) : call_chain(unit, group, scaled(96));
  }
  return statements;
}

}  // namespace itc::c
