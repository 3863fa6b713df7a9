#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "ir/shape.hpp"

namespace itc::frontend {

/// Writes an .npz whose arrays grow along their first axis, without holding them. Faults are UserErrors.
class NpzWriter {
 public:
  /// Whether this class wrote the file.
  [[nodiscard]] static bool wrote(const std::filesystem::path& file);

  /// The arrays grow in files beside `file`, so that should be in a private folder.
  explicit NpzWriter(std::filesystem::path file) : file_(std::move(file)) {}

  void append(const std::string& name, const at::Tensor& rows);

  /// Writes the file, and returns each array's name and shape.
  std::vector<std::pair<std::string, Shape>> finish();

 private:
  struct Array {
    std::string name;
    at::ScalarType type;
    Shape shape;
    std::filesystem::path file;
    std::ofstream stream;
  };

  std::filesystem::path file_;
  std::vector<Array> arrays_;
};

}  // namespace itc::frontend
