#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace itc::frontend {

/// The samples of a folder, in the order and with the labels of torchvision's ImageFolder.
struct Listing {
  std::vector<std::filesystem::path> files;  ///< At least one.
  std::vector<int64_t> labels;               ///< One per file, or none.
  bool are_images = false;                   ///< Otherwise they are files of arrays.
};

/// Throws UserError for a folder without samples.
[[nodiscard]] Listing list_folder(const std::filesystem::path& folder, std::vector<std::string>& notes);

}  // namespace itc::frontend
