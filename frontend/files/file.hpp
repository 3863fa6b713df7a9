#pragma once

#include <c10/util/Exception.h>

#include <cstdint>
#include <filesystem>
#include <limits>
#include <string>

#include "ir/error.hpp"

namespace itc::frontend {

struct DamagedFile : UserError {
  explicit DamagedFile(std::string_view cause)
      : UserError("the file is truncated or damaged ({}); copy or download it again", cause) {}
};

/// Up to `count` bytes from `offset`. Throws UserError if the path is no file that can be read.
[[nodiscard]] std::string read_file(const std::filesystem::path& file,
                                    int64_t count = std::numeric_limits<int64_t>::max(), int64_t offset = 0);

/// What a library says went wrong, without its stack trace.
[[nodiscard]] std::string brief_message(const std::exception& error);

/// An error that has its file's name already.
struct FileError : UserError {
  using UserError::UserError;
};

/// Runs `read` and puts the file's name before whatever it, or a library, finds wrong with the file.
template <class Read>
auto naming_file(const std::filesystem::path& file, const Read& read) {
  try {
    return read();
  } catch (const InternalError&) {
    throw;
  } catch (const FileError&) {
    throw;
  } catch (const std::exception& error) {
    throw FileError("{}: {}", file.string(), brief_message(error));
  }
}

}  // namespace itc::frontend
