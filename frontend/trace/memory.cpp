#include "frontend/trace/memory.hpp"

#include <ATen/ATen.h>

#include <numeric>

#include "frontend/trace/layout.hpp"
#include "ir/error.hpp"

namespace itc::frontend {
namespace {

int64_t storage_count(const at::Tensor& tensor) { return tensor.storage().nbytes() / tensor.element_size(); }

at::Tensor same_view(const at::Tensor& flat, const at::Tensor& like) {
  return flat.as_strided(like.sizes(), like.strides(), like.storage_offset());
}

Value with_example(Value value, const at::Tensor& example) {
  if (!value.is_constant()) value.example = Value(example).example;
  return value;
}

}  // namespace

bool fills_storage(const at::Tensor& tensor) {
  return tensor.is_non_overlapping_and_dense() && tensor.numel() == storage_count(tensor);
}

at::Tensor whole_storage(const at::Tensor& tensor) { return tensor.as_strided({storage_count(tensor)}, {1}, 0); }

at::Tensor storage_positions(const at::Tensor& tensor) { return same_view(at::arange(storage_count(tensor)), tensor); }

const Memory::Buffer* Memory::find(const at::Tensor& tensor) const {
  if (!tensor.defined() || !tensor.has_storage() || tensor.numel() == 0) return nullptr;
  const auto found = buffers_.find(tensor.storage().unsafeGetStorageImpl());
  return found == buffers_.end() ? nullptr : &found->second;
}

Memory::Buffer& Memory::buffer_of(const at::Tensor& tensor) {
  const c10::Storage& storage = tensor.storage();
  return buffers_.try_emplace(storage.unsafeGetStorageImpl(), Buffer{storage.getWeakStorageImpl()}).first->second;
}

bool Memory::is_live(const at::Tensor& tensor) const {
  const Buffer* buffer = find(tensor);
  return buffer != nullptr && buffer->whole;
}

bool Memory::is_parameter(const at::Tensor& tensor) const {
  const Buffer* buffer = find(tensor);
  return buffer != nullptr && buffer->is_parameter;
}

const Memory::View* Memory::current_view(const at::Tensor& tensor) const {
  const auto found = bindings_.find(tensor.unsafeGetTensorImpl());
  if (found == bindings_.end()) return nullptr;
  const View& view = found->second.view;
  const bool is_current = view.version == find(tensor)->whole->version && tensor.sizes() == view.sizes &&
                          tensor.strides() == view.strides && tensor.storage_offset() == view.offset;
  return is_current ? &view : nullptr;
}

std::shared_ptr<const Value> Memory::length_of(const at::Tensor& tensor) const {
  if (!is_live(tensor)) return nullptr;
  const View* view = current_view(tensor);
  return (view != nullptr ? *view : *find(tensor)->whole).value.length;
}

void Memory::add_parameter(const at::Tensor& tensor) { buffer_of(tensor).is_parameter = true; }

void Memory::set_grid(const at::Tensor& constant, const TrainedGrid& grid) {
  const at::Tensor scales = at::ones({storage_count(constant)});
  same_view(scales, constant).copy_(grid.scales);
  buffer_of(constant).grid = {scales, grid.min, grid.max};
}

Value Memory::read_constant(const at::Tensor& tensor) {
  if (!tensor.defined() || tensor.numel() <= 1) return tensor.defined() ? tensor.clone() : tensor;
  Buffer& buffer = buffer_of(tensor);
  if (buffer.is_parameter) return tensor;
  if (!buffer.snapshot) buffer.snapshot = whole_storage(tensor).clone().storage();
  Value value = same_view(at::empty({0}, tensor.scalar_type()).set_(buffer.snapshot), tensor);
  if (const auto& grid = buffer.grid) {
    value.grid = std::make_shared<TrainedGrid>(TrainedGrid{same_view(grid->scales, tensor), grid->min, grid->max});
  }
  return value;
}

Value Memory::read(const at::Tensor& tensor) {
  if (tensor.defined() && tensor.is_complex()) throw UserError("it returns complex numbers; use torch.view_as_real");
  if (!is_live(tensor)) return read_constant(tensor);
  if (const View* view = current_view(tensor)) return with_example(view->value, tensor);
  const View& whole = *find(tensor)->whole;
  const bool is_whole = tensor.sizes() == whole.sizes && tensor.strides() == whole.strides;
  Value value = is_whole ? with_example(whole.value, tensor) : take(read_storage(tensor), storage_positions(tensor));
  bind(tensor, value);
  return value;
}

Value Memory::read_storage(const at::Tensor& tensor) {
  if (!is_live(tensor)) return read_constant(whole_storage(tensor));
  const View& whole = *find(tensor)->whole;
  Shape order(whole.sizes.size());
  std::iota(order.begin(), order.end(), 0);
  const at::Tensor example = tensor.as_strided(whole.sizes, whole.strides, 0);
  if (!example.is_contiguous()) {
    std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) { return whole.strides[axis]; });
  }
  return flatten(permute(with_example(whole.value, example), order));
}

Memory::View Memory::view_of(const at::Tensor& tensor, Value value) {
  value.example = value.is_constant() ? value.example.clone() : at::Tensor();
  const std::optional<View>& whole = buffer_of(tensor).whole;
  return {value, tensor.sizes().vec(), tensor.strides().vec(), tensor.storage_offset(), whole ? whole->version : 0};
}

void Memory::bind(const at::Tensor& view, const Value& value) {
  using Owner = decltype(Binding::owner);
  bindings_.insert_or_assign(view.unsafeGetTensorImpl(), Binding{Owner(view.getIntrusivePtr()), view_of(view, value)});
}

void Memory::assign(const at::Tensor& tensor, const Value& value) {
  forget(tensor);
  std::optional<View>& whole = buffer_of(tensor).whole;
  whole.reset();
  if (value.is_constant()) return;
  whole = view_of(tensor, value);
  whole->version = ++versions_;
  bind(tensor, value);
}

void Memory::forget(const at::Tensor& constant) {
  Buffer& buffer = buffer_of(constant);
  buffer.snapshot = {};
  buffer.grid.reset();
}

}  // namespace itc::frontend
