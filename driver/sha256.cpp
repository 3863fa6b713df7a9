#include "driver/sha256.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <fstream>
#include <memory>
#include <set>

#include "ir/error.hpp"

namespace itc {
namespace {

namespace fs = std::filesystem;

/// Links may lead in a circle.
constexpr int kDeepestFolder = 8;

std::set<fs::path> files_in(const fs::path& folder) {
  std::set<fs::path> files;
  const auto options = fs::directory_options::follow_directory_symlink | fs::directory_options::skip_permission_denied;
  std::error_code ignored;
  for (fs::recursive_directory_iterator entry(folder, options), end; entry != end; entry.increment(ignored)) {
    if (entry.depth() >= kDeepestFolder || entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(ignored)) {
      files.insert(entry->path());
    }
  }
  return files;
}

}  // namespace

std::string sha256_of(const fs::path& path) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  ensure(EVP_DigestInit(context.get(), EVP_sha256()) == 1, "OpenSSL offers no SHA-256");
  if (is_directory(path)) {
    for (const fs::path& file : files_in(path)) {
      const std::string line = fmt::format("{}  {}\n", sha256_of(file), file.lexically_relative(path).string());
      EVP_DigestUpdate(context.get(), line.data(), line.size());
    }
  } else if (is_regular_file(path)) {
    std::ifstream file(path, std::ios::binary);
    std::vector<char> block(1 << 16);
    while (file.read(block.data(), std::ssize(block)).gcount() > 0) {
      EVP_DigestUpdate(context.get(), block.data(), file.gcount());
    }
  }
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  EVP_DigestFinal(context.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace itc
