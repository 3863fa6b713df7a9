#include "frontend/files/file.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>

namespace itc::frontend {

std::string read_file(const std::filesystem::path& file, int64_t count, int64_t offset) {
  if (!std::filesystem::exists(file)) throw UserError("there is no such file");
  if (std::filesystem::is_directory(file)) throw UserError("this is a folder, and a file is needed");
  if (!std::filesystem::is_regular_file(file)) throw UserError("this is a pipe or a device; save it as a file first");
  std::ifstream stream(file, std::ios::binary);
  std::string bytes(std::clamp<int64_t>(std::filesystem::file_size(file) - offset, 0, count), '\0');
  if (!stream || !stream.seekg(offset).read(bytes.data(), std::ssize(bytes))) {
    throw UserError("it cannot be read: {}", std::strerror(errno));
  }
  return bytes;
}

std::string brief_message(const std::exception& error) {
  if (dynamic_cast<const UserError*>(&error) != nullptr) return error.what();
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  std::string text = from_torch != nullptr ? from_torch->what_without_backtrace() : error.what();
  text.erase(0, text.find_first_not_of(" \n"));
  return text.substr(0, std::min<size_t>(text.find('\n'), 400));
}

}  // namespace itc::frontend
