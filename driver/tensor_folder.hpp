#pragma once

#include <nlohmann/json.hpp>
#include <set>
#include <span>

#include "driver/output_folder.hpp"
#include "frontend/arrays/read.hpp"

namespace itc {

/// A folder of tensors, each as NAME.dat (raw, little-endian) and NAME.csv (decimal), which tensors.json lists.
class TensorFolder {
 public:
  explicit TensorFolder(const std::filesystem::path& folder);

  /// `facts` go into the list.
  void add(const std::string& name, frontend::arrays::ElementType type, std::span<const std::byte> data,
           const nlohmann::ordered_json& facts);

  void commit();

 private:
  OutputFolder folder_;
  std::set<std::string> stems_;
  nlohmann::ordered_json tensors_ = nlohmann::ordered_json::array();
};

}  // namespace itc
