#pragma once

// Bytes that can be read at any offset without being held in memory.

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace itc::frontend {

/// Throws UserError if the bytes cannot be had. Threads may share it.
using ReadBytes = std::function<void(int64_t offset, int64_t count, void* target)>;

/// How much of one array may be in memory at once.
constexpr int64_t kHeldBytes = 16 << 20;

/// Keeps the file open.
[[nodiscard]] ReadBytes file_bytes(const std::filesystem::path& file);

/// An entry of a zip file. The first read verifies its checksum, so no damaged byte is ever handed out.
[[nodiscard]] ReadBytes entry_bytes(const std::filesystem::path& file, const std::string& name);

/// Calls `open` at the first read.
[[nodiscard]] ReadBytes lazy_bytes(std::function<ReadBytes()> open);

/// Collects bytes: in memory up to kHeldBytes, and beyond that in a temporary file that has no name.
class Spool {
 public:
  void append(const void* data, int64_t count);
  [[nodiscard]] ReadBytes finish() &&;

 private:
  void flush();

  std::string held_;
  std::shared_ptr<std::FILE> file_;
};

}  // namespace itc::frontend
