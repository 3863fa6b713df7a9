#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "driver/staging.hpp"
#include "ir/write_file.hpp"

namespace itc {

/// Replaces the files of an earlier run all at once, and touches no others. Unless commit() is reached, the folder
/// stays as it was. One of the files is the manifest: a JSON object whose `tool` is ours and whose `files` lists them.
class OutputFolder {
 public:
  static constexpr const char* kReport = "report.json";

  /// Throws UserError if writing one of these files would overwrite a file that is not ours.
  static void check(const std::filesystem::path& folder, const std::vector<std::string>& files,
                    const std::string& manifest = kReport);

  explicit OutputFolder(const std::filesystem::path& folder, std::string manifest = kReport);

  /// Where to write a file.
  [[nodiscard]] std::filesystem::path staged(const std::string& file) const { return staging_.path() / file; }

  /// The names of the files written so far.
  [[nodiscard]] std::vector<std::string> files() const { return staging_.files(); }

  /// Files of the earlier run that are not written again are deleted, unless its `sha256` shows an edit since.
  void commit();

 private:
  std::filesystem::path folder_;
  std::string manifest_;
  Staging staging_;
};

}  // namespace itc
