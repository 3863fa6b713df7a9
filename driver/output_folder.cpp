#include "driver/output_folder.hpp"

#include <algorithm>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "driver/sha256.hpp"
#include "ir/error.hpp"

namespace itc {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

/// The files that the manifest lists and that are still plain files, each with its hash if it has one.
std::map<std::string, std::string> our_files(const fs::path& manifest) {
  std::map<std::string, std::string> files;
  if (!is_regular_file(manifest)) return files;
  Json root = Json::parse(std::ifstream(manifest), nullptr, false);
  const auto text_of = [](const Json& value) { return value.is_string() ? value.get<std::string>() : ""; };
  if (!root.is_object() || !text_of(root["tool"]).starts_with("itc-quant")) return files;
  const Json hashes = root["sha256"];
  for (const Json& entry : root["files"]) {
    const fs::path name = text_of(entry).c_str();
    if (name != name.filename() || !is_regular_file(symlink_status(manifest.parent_path() / name))) continue;
    files[name] = hashes.contains(name.string()) ? text_of(hashes[name.string()]) : "";
  }
  return files;
}

fs::path checked_folder(const fs::path& folder) {
  if (exists(folder) && !is_directory(folder)) {
    throw UserError("{} is a file, and the output is a folder; choose another", folder.string());
  }
  return folder;
}

}  // namespace

void OutputFolder::check(const fs::path& folder, const std::vector<std::string>& files, const std::string& manifest) {
  const auto ours = our_files(checked_folder(folder) / manifest);
  for (const std::string& file : files) {
    if (exists(symlink_status(folder / file)) && !ours.contains(file)) {
      throw UserError(
          "{} exists and was not written by itc-quant, as far as {} tells; move it, or choose another folder",
          (folder / file).string(), manifest);
    }
  }
}

OutputFolder::OutputFolder(const fs::path& folder, std::string manifest)
    : folder_(folder), manifest_(std::move(manifest)), staging_(checked_folder(folder)) {}

void OutputFolder::commit() {
  const std::vector<std::string> names = files();
  staging_.lock();
  check(folder_, names, manifest_);
  std::vector<std::string> stale;
  for (const auto& [name, hash] : our_files(folder_ / manifest_)) {
    if (std::ranges::binary_search(names, name)) continue;
    if (hash.empty() || hash == sha256_of(folder_ / name)) stale.push_back(name);
  }
  staging_.commit(stale);
}

}  // namespace itc
