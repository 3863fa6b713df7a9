#include "export/c/storage.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "export/c/order.hpp"

namespace itc::c {
namespace {

/// Kernels count on this much alignment.
bool can_lie_at(const lir::Tensor& tensor, int64_t offset, const lir::Tensor& container) {
  const int64_t alignment = std::gcd(tensor.bytes(), 4);
  return offset % alignment == 0 && container.bytes() % alignment == 0;
}

void put_inside(std::vector<Home>& homes, lir::TensorId tensor, lir::TensorId container, int64_t offset) {
  homes[tensor] = {.root = container, .offset = offset, .shared = true};
  homes[container].shared = true;
}

bool view_slice(const lir::Program& program, const lir::Node& node, std::vector<Home>& homes) {
  const auto* copy = std::get_if<lir::Copy>(&node.op);
  if (copy == nullptr || !is_contiguous(copy->x, copy->shape)) return false;
  const lir::Tensor& source = program.tensors[node.inputs[0]];
  const int64_t offset = copy->x.offset * static_cast<int64_t>(source.type());
  if (source.is_constant() || !can_lie_at(program.tensors[node.outputs[0]], offset, source)) return false;
  put_inside(homes, node.outputs[0], node.inputs[0], offset);
  return true;
}

bool view_concat(const lir::Program& program, const lir::Node& node, std::vector<Home>& homes) {
  const auto* concat = std::get_if<lir::Concat>(&node.op);
  if (concat == nullptr || concat->outer != 1) return false;
  std::set<lir::TensorId> seen;
  std::vector<int64_t> offsets = {0};
  for (const lir::TensorId id : node.inputs) {
    const lir::Tensor& part = program.tensors[id];
    if (part.is_constant() || homes[id].root != id || !seen.insert(id).second) return false;
    if (!can_lie_at(part, offsets.back(), program.tensors[node.outputs[0]])) return false;
    offsets.push_back(offsets.back() + part.bytes());
  }
  for (size_t i = 0; i < node.inputs.size(); ++i) put_inside(homes, node.inputs[i], node.outputs[0], offsets[i]);
  return true;
}

void resolve(std::vector<Home>& homes, Home& home) {
  Home& parent = homes[home.root];
  if (parent.root == home.root) return;
  resolve(homes, parent);
  home.offset += parent.offset;
  home.root = parent.root;
}

}  // namespace

Storage assign_storage(const lir::Program& program) {
  Storage storage{.order = order_nodes(program), .homes = std::vector<Home>(program.tensors.size())};
  std::vector<Home>& homes = storage.homes;
  for (size_t id = 0; id < homes.size(); ++id) homes[id].root = static_cast<lir::TensorId>(id);
  for (const size_t i : storage.order) {
    const lir::Node& node = program.nodes[i];
    storage.is_view.push_back(view_slice(program, node, homes) || view_concat(program, node, homes));
  }
  for (Home& home : homes) resolve(homes, home);

  const auto touch = [&](lir::TensorId id, int time) {
    if (program.tensors[id].is_constant()) return;
    Home& home = homes[homes[id].root];
    if (!home.in_arena()) home.first = time;
    home.last = time;
  };
  for (const lir::Port& port : program.inputs) touch(port.tensor, -1);
  int time = 0;
  for (const size_t i : storage.order) {
    for (const lir::TensorId id : program.nodes[i].inputs) touch(id, time);
    for (const lir::TensorId id : program.nodes[i].outputs) touch(id, time);
    ++time;
  }
  const std::vector<bool> results = find_results(program);
  for (size_t id = 0; id < results.size(); ++id) {
    if (results[id]) touch(static_cast<lir::TensorId>(id), time);
  }
  return storage;
}

bool is_contiguous(const lir::View& view, const Shape& shape) {
  const Shape dense = dense_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && view.strides[axis] != dense[axis]) return false;
  }
  return true;
}

}  // namespace itc::c
