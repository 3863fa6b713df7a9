#pragma once

#include <ATen/core/Tensor.h>

#include <optional>
#include <unordered_map>

#include "frontend/trace/value.hpp"

namespace itc::frontend {

/// Knows which value each of LibTorch's tensors holds. It follows storages, so a write through one view is seen through
/// all others. It keeps no tensor alive.
class Memory {
 public:
  /// Whether the tensor's storage holds anything that depends on the input.
  [[nodiscard]] bool is_live(const at::Tensor& tensor) const;
  [[nodiscard]] bool is_parameter(const at::Tensor& tensor) const;
  [[nodiscard]] std::shared_ptr<const Value> length_of(const at::Tensor& tensor) const;

  /// Marks a tensor of the model file, which is shared with the graph where other constants are copied.
  void add_parameter(const at::Tensor& tensor);
  void set_grid(const at::Tensor& constant, const TrainedGrid& grid);

  [[nodiscard]] Value read(const at::Tensor& tensor);
  /// The tensor's whole storage as a 1-D value.
  [[nodiscard]] Value read_storage(const at::Tensor& tensor);

  /// Notes that a view of a live storage holds `value`.
  void bind(const at::Tensor& view, const Value& value);
  /// Notes that a tensor that fills its storage now holds `value`.
  void assign(const at::Tensor& tensor, const Value& value);
  /// Notes that a constant was overwritten with another.
  void forget(const at::Tensor& constant);

 private:
  /// A value without its example, and the view of the storage that holds it.
  struct View {
    Value value;
    Shape sizes;
    Shape strides;
    int64_t offset = 0;
    int64_t version = 0;
  };
  struct Buffer {
    c10::weak_intrusive_ptr<c10::StorageImpl> owner;  ///< Keeps the address from being used again.
    std::optional<View> whole;                        ///< Set while the storage is live.
    bool is_parameter = false;
    c10::Storage snapshot;
    std::optional<TrainedGrid> grid;  ///< Its scales are laid out like the storage.
  };
  struct Binding {
    c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl> owner;
    View view;
  };

  [[nodiscard]] const Buffer* find(const at::Tensor& tensor) const;
  [[nodiscard]] const View* current_view(const at::Tensor& tensor) const;
  Buffer& buffer_of(const at::Tensor& tensor);
  View view_of(const at::Tensor& tensor, Value value);
  Value read_constant(const at::Tensor& tensor);

  std::unordered_map<const c10::StorageImpl*, Buffer> buffers_;
  std::unordered_map<const c10::TensorImpl*, Binding> bindings_;
  int64_t versions_ = 0;
};

[[nodiscard]] bool fills_storage(const at::Tensor& tensor);
/// The tensor's whole storage as a 1-D tensor.
[[nodiscard]] at::Tensor whole_storage(const at::Tensor& tensor);
/// Where each element lies in the storage.
[[nodiscard]] at::Tensor storage_positions(const at::Tensor& tensor);

}  // namespace itc::frontend
