#include "ir/write_file.hpp"

#include <cerrno>
#include <cstring>

#include "ir/error.hpp"

namespace itc {

void close_checked(std::ofstream& stream, const std::filesystem::path& file) {
  stream.close();
  if (!stream) throw UserError("cannot write {}: {}", file.string(), std::strerror(errno));
}

void write_file(const std::filesystem::path& file, std::string_view content) {
  std::ofstream stream(file, std::ios::binary);
  stream.write(content.data(), std::ssize(content));
  close_checked(stream, file);
}

}  // namespace itc
