#include "ir/hir/integers.hpp"

#include <ATen/ATen.h>

#include <algorithm>

namespace itc::hir {

at::Tensor quantize(const at::Tensor& reals, const Quantizer& quantizer) {
  const at::Tensor dense = reals.contiguous();
  at::Tensor integers = at::empty(dense.sizes(), at::kLong);
  std::ranges::transform(std::span(dense.const_data_ptr<float>(), dense.numel()), integers.data_ptr<int64_t>(),
                         [&](float real) { return quantizer.quantize(real); });
  return integers;
}

at::ScalarType scalar_type(lir::Type type) {
  return type == lir::Type::Int8 ? at::kChar : type == lir::Type::Int16 ? at::kShort : at::kInt;
}

at::Tensor elements_of(const lir::Tensor& constant) {
  return at::from_blob(const_cast<std::byte*>(constant.data.data()), {constant.count()}, scalar_type(constant.type()));
}

}  // namespace itc::hir
