#include "frontend/samples/column.hpp"

#include <ATen/ATen.h>

namespace itc::frontend {

Column column_of(std::string name, const at::Tensor& tensor) {
  // Only the rows in question are copied, as the tensor may have any strides.
  const auto read = [rows = at::atleast_1d(tensor)](int64_t begin, int64_t end) {
    const int64_t size = rows.numel() / rows.size(0);
    const at::Tensor part = rows.slice(0, begin / size, (end + size - 1) / size);
    return part.clone(at::MemoryFormat::Contiguous).view({-1}).narrow(0, begin % size, end - begin);
  };
  return {std::move(name), {tensor.scalar_type(), tensor.sizes().vec()}, read};
}

Column column_at(std::string name, ArrayHeader header, ReadBytes bytes, int64_t start) {
  auto read = [type = header.type, bytes = std::move(bytes), start](int64_t begin, int64_t end) {
    const at::Tensor values = at::empty({end - begin}, type == at::kBool ? at::kByte : type);
    bytes(start + begin * values.element_size(), values.nbytes(), values.data_ptr());
    return values.to(type);
  };
  return {std::move(name), std::move(header), std::move(read)};
}

}  // namespace itc::frontend
