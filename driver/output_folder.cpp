#include "driver/output_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "ir/error.hpp"

namespace itc {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManifest = "report.json";

std::set<std::string> our_files(const fs::path& folder) {
  std::set<std::string> files;
  if (!fs::is_regular_file(folder / kManifest)) return files;
  const auto report = nlohmann::json::parse(std::ifstream(folder / kManifest), nullptr, false);
  if (!report.is_object() || !report.contains("tool") || !report["tool"].dump().starts_with("\"itc-quant"))
    return files;
  for (const nlohmann::json& entry : report.value("files", nlohmann::json::array())) {
    const fs::path name = entry.is_string() ? entry.get<std::string>() : "";
    if (name == name.filename() && !fs::is_directory(folder / name)) files.insert(name);
  }
  return files;
}

/// Holds back Ctrl-C and its kin for as long as it lives.
class Uninterrupted {
 public:
  Uninterrupted() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  ~Uninterrupted() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

void OutputFolder::check(const fs::path& folder, const std::vector<std::string>& files) {
  if (fs::exists(folder) && !fs::is_directory(folder)) {
    throw UserError("{} is a file, and the output is a folder; choose another with -o", folder.string());
  }
  const std::set<std::string> ours = our_files(folder);
  for (const std::string& file : files) {
    if (fs::exists(fs::symlink_status(folder / file)) && !ours.contains(file)) {
      throw UserError("{} exists and was not written by itc-quant; move it, or choose another folder with -o",
                      (folder / file).string());
    }
  }
}

OutputFolder::OutputFolder(fs::path folder)
    : folder_(std::move(folder)), staging_(folder_ / ".itc-quant-staging"), is_new_(fs::create_directories(folder_)) {
  // Two runs into one folder take turns, and what a killed run left in the staging folder goes.
  lock_ = open(folder_.c_str(), O_RDONLY | O_CLOEXEC);
  flock(lock_, LOCK_EX);
  fs::remove_all(staging_);
  fs::create_directory(staging_);
}

OutputFolder::~OutputFolder() {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
  if (is_new_ && fs::is_empty(folder_, ignored)) fs::remove(folder_, ignored);
  close(lock_);
}

std::vector<std::string> OutputFolder::files() const {
  std::vector<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(staging_)) names.push_back(entry.path().filename());
  std::ranges::sort(names);
  return names;
}

void OutputFolder::commit() {
  const std::vector<std::string> names = files();
  check(folder_, names);
  const Uninterrupted uninterrupted;
  for (const std::string& old : our_files(folder_)) {
    if (!std::ranges::binary_search(names, old)) fs::remove(folder_ / old);
  }
  // The list goes first, so that no file of ours is ever there without being on it.
  fs::rename(staged(kManifest), folder_ / kManifest);
  for (const std::string& name : names) {
    if (name != kManifest) fs::rename(staged(name), folder_ / name);
  }
}

void write_text(const fs::path& file, std::string_view text) {
  std::ofstream stream(file, std::ios::binary);
  stream.write(text.data(), std::ssize(text));
  stream.close();
  if (!stream) throw UserError("cannot write {}: {}", file.string(), std::strerror(errno));
}

}  // namespace itc
