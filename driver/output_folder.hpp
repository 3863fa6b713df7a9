#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace itc {

/// Replaces the files of an earlier run all at once, and touches no others. Files are written to a staging folder
/// first; unless commit() is reached, the folder stays as it was. The `files` of report.json tell which are ours.
class OutputFolder {
 public:
  /// Throws UserError if writing one of these files would overwrite a file that is not ours.
  static void check(const std::filesystem::path& folder, const std::vector<std::string>& files);

  explicit OutputFolder(std::filesystem::path folder);
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;
  ~OutputFolder();

  /// Where to write a file.
  [[nodiscard]] std::filesystem::path staged(const std::string& file) const { return staging_ / file; }

  /// The names of the files written so far.
  [[nodiscard]] std::vector<std::string> files() const;

  void commit();

 private:
  std::filesystem::path folder_;
  std::filesystem::path staging_;
  bool is_new_;
  int lock_ = -1;
};

/// Throws UserError if not all of it could be written.
void write_text(const std::filesystem::path& file, std::string_view text);

}  // namespace itc
