#pragma once

// Python's pickle format, read as plain data. Nothing that a pickle names is ever called or imported.

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/files/archive.hpp"
#include "ir/shape.hpp"

namespace itc::frontend {

/// One Python object. Objects may refer to each other in cycles.
struct Pickled {
  enum class Kind : uint8_t { None, Bool, Int, Float, String, List, Dict, Global, Object, Storage, Tensor };

  Kind kind = Kind::None;
  int64_t integer = 0;
  double real = 0;              ///< Set for integers too.
  std::string text;             ///< A string, or the `module.name` of a global or of an object's class.
  std::vector<Pickled*> items;  ///< Of a list, tuple or set; or the arguments that made an object.
  std::vector<std::pair<Pickled*, Pickled*>> entries;  ///< Of a dict; or an object's attributes.
  at::Tensor tensor;

  /// The entry with that key, or null.
  [[nodiscard]] const Pickled* find(std::string_view key) const;
  /// A class's or a function's name without its module.
  [[nodiscard]] std::string last_name() const { return text.substr(text.rfind('.') + 1); }
  /// A list of integers, or one integer as a list.
  [[nodiscard]] Shape integers() const;
};

/// Reads pickles, and owns their objects.
class Unpickler {
 public:
  /// Gives the bytes of the storage with that key, as a tensor of kByte. If only shapes and types matter, it
  /// may give a storage_without_data, or none.
  using LoadStorage = std::function<at::Tensor(const std::string& key, int64_t bytes)>;

  enum class Load : uint8_t { Everything, Shapes };

  /// Reads the pickle at the front of `bytes` and takes it off. Throws UserError if it is malformed.
  const Pickled& read(std::string_view& bytes, const LoadStorage& load);

  /// Reads what torch.save wrote, in the zip format or the one before it.
  const Pickled& read_saved(const std::filesystem::path& file, Load load = Load::Everything);

 private:
  std::deque<Pickled> objects_;
};

/// An entry of a PyTorch archive as a tensor of kByte.
[[nodiscard]] at::Tensor read_storage(const Archive& archive, const std::string& name);

/// Stands for so many bytes. Tensors over it have a shape and a type, and are checked against its size.
[[nodiscard]] at::Tensor storage_without_data(int64_t bytes);

/// A tensor over a storage's bytes. Throws UserError unless it lies within them and the limits.
[[nodiscard]] at::Tensor view_storage(const at::Tensor& bytes, at::ScalarType type, const Shape& sizes,
                                      const Shape& strides, int64_t offset);

}  // namespace itc::frontend
