#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <string_view>

namespace itc::arrays {

/// A C header of constant arrays, written as they are added.
class Header {
 public:
  Header(std::string_view prefix, std::filesystem::path file);

  /// An identifier for the layer that no other has. The first to ask for a name gets it without a number.
  [[nodiscard]] std::string claim(std::string_view layer);

  /// Arrays added from now on belong to the layer with this identifier.
  void begin(const std::string& identifier, std::string_view description);

  /// Writes the elements in row-major order, in the tensor's type: float32 or a signed integer.
  void add(std::string_view role, const at::Tensor& values);

  /// Throws UserError if anything could not be written.
  void close();

 private:
  std::string prefix_;
  std::filesystem::path file_;
  std::ofstream stream_;
  std::string layer_;
  std::map<std::string, int> claims_;
  std::map<std::string, int> symbols_;
};

}  // namespace itc::arrays
