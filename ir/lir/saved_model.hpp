#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "ir/image_options.hpp"
#include "ir/lir/program.hpp"

namespace itc::lir {

/// What an .itc file holds.
struct SavedModel {
  std::string name;    ///< The prefix of files and C symbols.
  std::string target;  ///< What the C was written for; never `host`.
  Program program;
  std::vector<std::vector<Bytes>> samples;  ///< A few quantized samples, one tensor per input.
  ImageOptions images;                      ///< As they were given to the quantizer.
  std::vector<std::string> column_names;    ///< Of the table that calibrated it, if it had a header.
};

void save(const SavedModel& model, const std::filesystem::path& file);

/// Checks the version and the checksum, and verifies the program. Throws UserError.
[[nodiscard]] SavedModel load(const std::filesystem::path& file);

}  // namespace itc::lir
