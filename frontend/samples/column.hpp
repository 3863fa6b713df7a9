#pragma once

// Every kind of sample file opens as a list of named arrays.

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/sample_files.hpp"
#include "frontend/samples/bytes.hpp"

namespace itc::frontend {

constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// One named array of a sample file, read in pieces.
struct Column {
  std::string name;
  ArrayHeader header;
  /// The elements from `begin` to `end` in row-major order, as a 1-D tensor of any type. Threads may share it. Empty
  /// for an array of anything but real numbers.
  std::function<at::Tensor(int64_t begin, int64_t end)> read;
  bool is_flat = false;  ///< The format has no shapes, so a row may be any sample of as many elements.
};

using Columns = std::vector<Column>;

/// What a reader is asked for, and what it has to say beside the arrays.
struct Request {
  std::vector<InputSpec> inputs;
  ImageOptions images;
  std::vector<std::string> column_names;  ///< Of a table: those to look for, and then those that were taken.
  bool has_shapes = true;                 ///< Otherwise only the names of the inputs are known.
  std::vector<std::string> notes;
  bool found_images = false;
};

/// The size of an input's batch axis.
[[nodiscard]] inline int64_t rows_of(const InputSpec& input) { return input.shape.empty() ? 1 : input.shape[0]; }

[[nodiscard]] inline bool is_label(const std::string& name) { return name == "label" || name == "labels"; }

[[nodiscard]] Column column_of(std::string name, const at::Tensor& tensor);

/// An array whose little-endian elements lie in row-major order from `start` on.
[[nodiscard]] Column column_at(std::string name, ArrayHeader header, ReadBytes bytes, int64_t start);

[[nodiscard]] Column open_npy(const std::filesystem::path& file);
[[nodiscard]] Columns open_npz(const std::filesystem::path& file);
[[nodiscard]] Columns open_saved_tensors(const std::filesystem::path& file, const Request& request);
[[nodiscard]] Columns open_csv(const std::filesystem::path& file, Request& request);
[[nodiscard]] Column open_images(const std::vector<std::filesystem::path>& files, Request& request);

}  // namespace itc::frontend
