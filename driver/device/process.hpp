#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace itc::device {

using Command = std::vector<std::string>;

[[nodiscard]] inline Command operator+(Command first, const Command& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

[[nodiscard]] bool is_on_path(const std::string& program);

/// Runs a program in a folder, without a shell. If it fails, returns how, with the start of what it printed.
[[nodiscard]] std::optional<std::string> run_program(const Command& command, const std::filesystem::path& folder,
                                                     std::chrono::seconds limit);

/// A new private folder, removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace itc::device
