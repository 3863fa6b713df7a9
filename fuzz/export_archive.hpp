#pragma once

#include <filesystem>

#include "fuzz/model.hpp"

namespace itc::fuzz {

/// Writes the model as torch.export.save would.
void save_export_archive(const Model& model, const std::filesystem::path& file);

}  // namespace itc::fuzz
