#include <ATen/ATen.h>

#include "frontend/operators/table.hpp"
#include "frontend/trace/lengths.hpp"

namespace itc::frontend {
namespace {

Value compact(const Value& rows, const Value& mask, bool from_indexing) {
  if (mask.is_constant()) return pick(rows, 0, mask.example.nonzero().flatten());
  const Values results = emit_all(hir::Compact{from_indexing}, {rows, mask});
  return with_length(results[0], results[1]);
}

Value masked_select(Call& call) {
  const Shape shape = at::infer_size(call[0].shape(), call[1].shape());
  return compact(flatten(expand(call[0], shape)), flatten(expand(call[1], shape)), false);
}

Value nonzero(Call& call) {
  return compact(at::ones(call[0].shape()).nonzero(), flatten(cast(call[0], at::kBool)), false);
}

Values unique(Call& call) {
  const Values found = emit_all(hir::Unique{}, {flatten(call[0])});
  const bool counts = call.flag("return_counts");
  return {with_length(found[0], found[3]), call.flag("return_inverse") ? reshape(found[1], call[0].shape()) : Value(),
          counts ? with_length(found[2], found[3]) : Value()};
}

}  // namespace

Value select_by_mask(const Value& x, const Value& mask) {
  const Shape rows = x.example.flatten(0, mask.rank() - 1).sizes().vec();
  return compact(reshape(x, rows), flatten(mask), true);
}

Rules data_dependent_rules() {
  return {{"masked_select", masked_select}, {"nonzero", nonzero}, {"_unique _unique2", unique}};
}

}  // namespace itc::frontend
