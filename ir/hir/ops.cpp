#include "ir/hir/ops.hpp"

namespace itc::hir {
namespace {

template <class Pointer, class AnyOp>
std::vector<Pointer> find_weights(AnyOp& op) {
  if (auto* conv = std::get_if<Conv>(&op)) return {&conv->weights};
  if (auto* linear = std::get_if<Linear>(&op)) return {&linear->weights};
  if (auto* recurrent = std::get_if<Recurrent>(&op)) return {&recurrent->input, &recurrent->hidden};
  return {};
}

template <class... Kinds>
bool is_any_of(const Op& op) {
  return (std::holds_alternative<Kinds>(op) || ...);
}

}  // namespace

std::string_view name_of(const Op& op) {
  return std::visit([](const auto& alternative) { return alternative.kName; }, op);
}

std::vector<Weights*> weights_of(Op& op) { return find_weights<Weights*>(op); }

std::vector<const Weights*> weights_of(const Op& op) { return find_weights<const Weights*>(op); }

bool only_moves_data(const Op& op) {
  if (const auto* pool = std::get_if<Pool>(&op)) return pool->kind == Pool::Kind::Max;
  if (const auto* reduce = std::get_if<Reduce>(&op)) {
    return reduce->kind == Reduce::Kind::Max || reduce->kind == Reduce::Kind::Min;
  }
  return is_any_of<Gather, Reshape, Permute, Expand, Slice, Pad, Compact, Unique>(op);
}

}  // namespace itc::hir
