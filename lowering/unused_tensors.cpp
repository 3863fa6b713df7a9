#include "lowering/unused_tensors.hpp"

namespace itc::lowering {
namespace {

template <class Visit>
void for_each_reference(lir::Program& program, const Visit& visit) {
  for (lir::Node& node : program.nodes) {
    for (lir::TensorId& id : node.inputs) visit(id);
    for (lir::TensorId& id : node.outputs) visit(id);
  }
  for (auto* ports : {&program.inputs, &program.outputs}) {
    for (lir::Port& port : *ports) {
      visit(port.tensor);
      if (port.length) visit(*port.length);
    }
  }
}

}  // namespace

TensorMap drop_unused_tensors(lir::Program& program) {
  TensorMap new_ids(program.tensors.size());
  for_each_reference(program, [&](lir::TensorId id) { new_ids[id] = id; });
  std::vector<lir::Tensor> kept;
  for (std::optional<lir::TensorId>& id : new_ids) {
    if (!id) continue;
    kept.push_back(std::move(program.tensors[*id]));
    id = static_cast<lir::TensorId>(kept.size() - 1);
  }
  program.tensors = std::move(kept);
  for_each_reference(program, [&](lir::TensorId& id) { id = *new_ids[id]; });
  return new_ids;
}

}  // namespace itc::lowering
