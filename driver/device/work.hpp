#pragma once

#include "ir/lir/program.hpp"
#include "ir/overloaded.hpp"

namespace itc::device {

/// Roughly the multiplications of one run, for setting time limits and the number of samples.
[[nodiscard]] inline double work_of(const lir::Program& program) {
  double work = 0;
  for (const lir::Node& node : program.nodes) {
    const auto count = [&](lir::TensorId id) { return static_cast<double>(program.tensors[id].count()); };
    const double per_output = std::visit<double>(
        Overloaded{[&](const lir::Conv& op) { return count(node.inputs[1]) / op.out_channels; },
                   [](const lir::MatMul& op) { return op.depth; },
                   [](const lir::Pool& op) { return op.rows.kernel * op.columns.kernel; },
                   [](const lir::Recurrent& op) { return 4 * op.hidden; }, [](const auto&) { return 0; }},
        node.op);
    work += count(node.outputs[0]) * (per_output + 20) + count(node.inputs[0]);
  }
  return work;
}

}  // namespace itc::device
