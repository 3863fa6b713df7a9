#pragma once

#include <filesystem>
#include <string>

namespace itc {

/// In hex, as sha256sum gives it. For a folder it covers the names and contents of the files in it.
[[nodiscard]] std::string sha256_of(const std::filesystem::path& path);

}  // namespace itc
