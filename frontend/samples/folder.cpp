#include "frontend/samples/folder.hpp"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <set>

#include "ir/error.hpp"

namespace itc::frontend {
namespace {

namespace fs = std::filesystem;

enum class Kind : uint8_t { Image, Arrays, Stray };

struct Found {
  fs::path file;
  Kind kind;
  int64_t label;  ///< The place of its subfolder, or -1 for none.
};

bool is_hidden(const fs::path& path) {
  const std::string name = path.filename();
  return name.starts_with('.') || name == "__MACOSX";
}

Kind kind_of(const fs::path& file) {
  const std::string ending = boost::to_lower_copy(file.extension().string());
  if (is_hidden(file)) return Kind::Stray;
  if (ending == ".png" || ending == ".jpg" || ending == ".jpeg") return Kind::Image;
  return ending == ".npy" || ending == ".npz" || ending == ".pt" ? Kind::Arrays : Kind::Stray;
}

/// Adds a folder's own files, and returns its subfolders. Both are sorted by name.
std::vector<fs::path> scan(const fs::path& folder, int64_t label, std::vector<Found>& found) {
  std::set<std::string> files;
  std::set<std::string> folders;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    std::error_code broken_link;
    (entry.is_directory(broken_link) && !is_hidden(entry) ? folders : files).insert(entry.path());
  }
  for (const std::string& file : files) found.push_back({file, kind_of(file), label});
  return {folders.begin(), folders.end()};
}

/// Links are followed, but to no folder twice.
void walk(const fs::path& folder, int64_t label, std::set<fs::path>& seen, std::vector<Found>& found) {
  if (!seen.insert(canonical(folder)).second) return;
  for (const fs::path& inner : scan(folder, label, found)) walk(inner, label, seen, found);
}

/// Folders named 0 to 10 sort as 0, 1, 10, 2.
void note_numbering(const std::vector<fs::path>& classes, std::vector<std::string>& notes) {
  const auto is_number = [](const fs::path& folder) {
    return folder.filename().string().find_first_not_of("0123456789") == std::string::npos;
  };
  if (!std::ranges::all_of(classes, is_number)) return;
  for (size_t label = 0; label < classes.size(); ++label) {
    const std::string name = classes[label].filename();
    if (std::strtoull(name.c_str(), nullptr, 10) == label) continue;
    notes.push_back(fmt::format(
        "subfolder {} has the label {}, its place in alphabetical order, as in torchvision. If the names are the "
        "labels, pad them with zeros and keep a subfolder for every class",
        name, label));
    return;
  }
}

}  // namespace

Listing list_folder(const fs::path& folder, std::vector<std::string>& notes) {
  std::vector<Found> found;
  const std::vector<fs::path> classes = scan(folder, -1, found);
  for (size_t label = 0; label < classes.size(); ++label) {
    std::set seen{canonical(folder)};
    walk(classes[label], label, seen, found);
  }
  const int64_t images = std::ranges::count(found, Kind::Image, &Found::kind);
  const Kind kind = images > std::ranges::count(found, Kind::Arrays, &Found::kind) ? Kind::Image : Kind::Arrays;
  // Beside classes, a file at the top is a preview or a table of statistics.
  const bool has_classes =
      classes.size() > 1 &&
      std::ranges::count_if(found, [&](const Found& each) { return each.kind == kind && each.label >= 0; }) * 2 >
          std::ranges::count(found, kind, &Found::kind);
  Listing listing{.are_images = kind == Kind::Image};
  std::vector<fs::path> strays;
  for (Found& each : found) {
    const bool is_sample = each.kind == kind && (each.label >= 0 || !has_classes);
    (is_sample ? listing.files : strays).push_back(std::move(each.file));
    if (is_sample && has_classes) listing.labels.push_back(each.label);
  }
  const std::string example = strays.empty() ? "" : strays[0].lexically_relative(folder).string();
  if (listing.files.empty()) {
    throw UserError("the folder holds no samples: no PNG or JPEG images, and no .npy, .npz or .pt files{}",
                    strays.empty() ? "" : fmt::format(", only others such as {:?}", example));
  }
  if (!strays.empty()) {
    notes.push_back(fmt::format("passed over {} stray file{} {:?}", strays.size(),
                                strays.size() == 1 ? "," : "s, such as", example));
  }
  if (has_classes) note_numbering(classes, notes);
  return listing;
}

}  // namespace itc::frontend
