#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct zip;
struct zip_file;

namespace itc::frontend {

/// A zip file. Names are only ever looked up in its own directory, and reading an entry's last byte verifies its
/// checksum. Faults are UserErrors. One thread at a time may use it.
class Archive {
 public:
  /// Reads one entry from front to back. It must not outlive its archive.
  class Stream {
   public:
    void read(void* target, int64_t bytes);
    void skip(int64_t bytes);
    /// Only in an entry that is not compressed.
    void seek(int64_t position);
    [[nodiscard]] int64_t position() const { return position_; }

   private:
    friend Archive;
    std::shared_ptr<zip_file> file_;
    std::string name_;
    int64_t size_ = 0;
    int64_t position_ = 0;
  };

  [[nodiscard]] static bool starts(std::string_view bytes) {
    return bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6");
  }

  /// PyTorch puts everything into one top folder of any name, which `drop_top_folder` takes off the names.
  /// No checksum covers a name. Where a damaged one would go unmissed, `compare_headers` checks it against its copy.
  explicit Archive(const std::filesystem::path& file, bool drop_top_folder, bool compare_headers = false);

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] bool has(const std::string& name) const { return entries_.contains(name); }
  [[nodiscard]] int64_t size(const std::string& name) const { return entry(name).size; }
  [[nodiscard]] bool is_compressed(const std::string& name) const { return entry(name).is_compressed; }
  [[nodiscard]] Stream open(const std::string& name) const;

  /// A whole entry of at most kMaxTextBytes.
  [[nodiscard]] std::string text(const std::string& name) const;

 private:
  struct Entry {
    int64_t index = 0;
    int64_t size = 0;
    bool is_compressed = false;
  };
  [[nodiscard]] const Entry& entry(const std::string& name) const;

  std::shared_ptr<zip> zip_;
  std::vector<std::string> names_;
  std::map<std::string, Entry> entries_;
};

}  // namespace itc::frontend
