#pragma once

#include <filesystem>
#include <fstream>
#include <string_view>

namespace itc {

/// Closes a stream to `file`. Throws UserError unless all that it was given has been written.
void close_checked(std::ofstream& stream, const std::filesystem::path& file);

/// Throws UserError if not all of it could be written.
void write_file(const std::filesystem::path& file, std::string_view content);

}  // namespace itc
