#include "frontend/files/archive.hpp"

#include <zip.h>

#include <algorithm>

#include "frontend/files/file.hpp"
#include "frontend/files/limits.hpp"

namespace itc::frontend {
namespace {

/// No deflate stream expands further.
constexpr uint64_t kMaxExpansion = 1032;

}  // namespace

Archive::Archive(const std::filesystem::path& file, bool drop_top_folder, bool compare_headers) {
  int code = 0;
  zip* opened = zip_open(file.c_str(), ZIP_RDONLY | (compare_headers ? ZIP_CHECKCONS : 0), &code);
  if (opened == nullptr) throw DamagedFile(code == ZIP_ER_NOZIP ? "its end is missing" : "its directory is unreadable");
  zip_.reset(opened, zip_discard);
  uint64_t bytes_left = std::filesystem::file_size(file);
  for (int64_t index = 0; index < zip_get_num_entries(opened, 0); ++index) {
    zip_stat_t stat;
    if (zip_stat_index(opened, index, ZIP_FL_ENC_RAW, &stat) != 0) throw DamagedFile(zip_strerror(opened));
    const bool is_compressed = stat.comp_method != ZIP_CM_STORE;
    if (stat.comp_size > bytes_left || stat.size > stat.comp_size * (is_compressed ? kMaxExpansion : 1)) {
      throw DamagedFile("an entry claims more bytes than the file can hold");
    }
    bytes_left -= stat.comp_size;
    std::string name = stat.name;
    if (name.ends_with('/') || name.starts_with("__MACOSX/")) continue;
    if (drop_top_folder) name.erase(0, name.find('/') + 1);
    // Readers disagree on which of two entries counts.
    if (!entries_.emplace(name, Entry{index, static_cast<int64_t>(stat.size), is_compressed}).second) {
      throw DamagedFile(fmt::format("{:?} is there twice", name));
    }
    names_.push_back(name);
  }
}

const Archive::Entry& Archive::entry(const std::string& name) const {
  const auto found = entries_.find(name);
  if (found == entries_.end()) throw DamagedFile(fmt::format("{:?} is missing", name));
  return found->second;
}

Archive::Stream Archive::open(const std::string& name) const {
  zip_file* file = zip_fopen_index(zip_.get(), entry(name).index, 0);
  if (file == nullptr) throw DamagedFile(fmt::format("{:?}: {}", name, zip_strerror(zip_.get())));
  Stream stream;
  stream.file_.reset(file, zip_fclose);
  stream.name_ = name;
  stream.size_ = size(name);
  return stream;
}

std::string Archive::text(const std::string& name) const {
  if (size(name) > kMaxTextBytes) throw UserError("{:?} is larger than the limit of {} bytes", name, kMaxTextBytes);
  std::string bytes(size(name), '\0');
  open(name).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

void Archive::Stream::read(void* target, int64_t bytes) {
  position_ += bytes;
  // libzip compares the checksum when a read meets the end.
  char beyond = 0;
  if (zip_fread(file_.get(), target, bytes) != bytes ||
      (position_ == size_ && zip_fread(file_.get(), &beyond, 1) != 0)) {
    const bool has_cause = zip_error_code_zip(zip_file_get_error(file_.get())) != ZIP_ER_OK;
    throw DamagedFile(fmt::format("{:?}: {}", name_, has_cause ? zip_file_strerror(file_.get()) : "wrong length"));
  }
}

void Archive::Stream::seek(int64_t position) {
  if (zip_fseek(file_.get(), position, SEEK_SET) != 0) throw DamagedFile(zip_file_strerror(file_.get()));
  position_ = position;
}

void Archive::Stream::skip(int64_t bytes) {
  std::vector<char> scratch(std::min<int64_t>(bytes, 1 << 18));
  for (; bytes > 0; bytes -= std::ssize(scratch)) read(scratch.data(), std::min(bytes, std::ssize(scratch)));
}

}  // namespace itc::frontend
