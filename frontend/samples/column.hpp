#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ir/shape.hpp"

namespace itc::frontend {

struct ArrayHeader {
  at::ScalarType type = at::kFloat;
  Shape shape;
};

/// One named array of a sample file, read in pieces.
struct Column {
  std::string name;
  ArrayHeader header;
  /// The elements from `begin` to `end` in row-major order, as a 1-D tensor. Threads may share it.
  std::function<at::Tensor(int64_t begin, int64_t end)> read;
  bool is_flat = false;  ///< The format has no shapes, so a row may be any sample of as many elements.
};

using Columns = std::vector<Column>;

[[nodiscard]] Column column_of(std::string name, const at::Tensor& tensor);

[[nodiscard]] Column open_npy(const std::filesystem::path& file);
[[nodiscard]] Columns open_npz(const std::filesystem::path& file);

/// The arrays that would feed the inputs with those names.
[[nodiscard]] std::vector<ArrayHeader> peek_samples(const std::filesystem::path& data,
                                                    const std::vector<std::string>& names);

}  // namespace itc::frontend
