#include "frontend/samples/bytes.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <mutex>

#include "frontend/files/archive.hpp"
#include "frontend/files/file.hpp"

namespace itc::frontend {
namespace {

ReadBytes bytes_of(std::shared_ptr<std::FILE> file) {
  return [file = std::move(file)](int64_t offset, int64_t count, void* target) {
    for (int64_t done = 0; done < count;) {
      const ssize_t got = pread(fileno(file.get()), static_cast<char*>(target) + done, count - done, offset + done);
      if (got <= 0) throw DamagedFile(got == 0 ? "it has become shorter" : std::strerror(errno));
      done += got;
    }
  };
}

UserError no_temporary_file() {
  return UserError("it is too large for memory, and a temporary file failed ({}); set TMPDIR to a folder with room",
                   std::strerror(errno));
}

/// An entry that is stored as it is, and so can be read in place.
class StoredEntry {
 public:
  StoredEntry(Archive archive, const std::string& name) : archive_(std::move(archive)), stream_(archive_.open(name)) {
    stream_.skip(archive_.size(name));
  }

  void read(int64_t offset, int64_t count, void* target) {
    const std::scoped_lock lock(mutex_);
    stream_.seek(offset);
    stream_.read(target, count);
  }

 private:
  Archive archive_;
  Archive::Stream stream_;
  std::mutex mutex_;
};

ReadBytes open_entry(const std::filesystem::path& file, const std::string& name) {
  Archive archive(file, false);
  const int64_t size = archive.size(name);
  if (!archive.is_compressed(name) && size > kHeldBytes) {
    return std::bind_front(&StoredEntry::read, std::make_shared<StoredEntry>(std::move(archive), name));
  }
  Spool spool;
  std::string piece(std::min<int64_t>(size, 1 << 18), '\0');
  for (Archive::Stream stream = archive.open(name); stream.position() < size;) {
    const int64_t count = std::min(size - stream.position(), std::ssize(piece));
    stream.read(piece.data(), count);
    spool.append(piece.data(), count);
  }
  return std::move(spool).finish();
}

}  // namespace

ReadBytes file_bytes(const std::filesystem::path& file) {
  std::FILE* opened = std::fopen(file.c_str(), "rbe");
  if (opened == nullptr) throw UserError("it cannot be read: {}", std::strerror(errno));
  return bytes_of({opened, std::fclose});
}

ReadBytes entry_bytes(const std::filesystem::path& file, const std::string& name) {
  return lazy_bytes([=] { return open_entry(file, name); });
}

ReadBytes lazy_bytes(std::function<ReadBytes()> open) {
  struct State {
    std::mutex mutex;
    ReadBytes read;
  };
  return [open = std::move(open), state = std::make_shared<State>()](int64_t offset, int64_t count, void* target) {
    if (const std::scoped_lock lock(state->mutex); !state->read) state->read = open();
    state->read(offset, count, target);
  };
}

void Spool::append(const void* data, int64_t count) {
  held_.append(static_cast<const char*>(data), count);
  if (file_ || std::ssize(held_) > kHeldBytes) flush();
}

ReadBytes Spool::finish() && {
  if (file_ && std::fflush(file_.get()) != 0) throw no_temporary_file();
  if (file_) return bytes_of(file_);
  return [held = std::make_shared<std::string>(std::move(held_))](int64_t offset, int64_t count, void* target) {
    if (count > std::ssize(*held) - offset) throw DamagedFile("it has become shorter");
    held->copy(static_cast<char*>(target), count, offset);
  };
}

void Spool::flush() {
  if (!file_) {
    std::string name = std::filesystem::temp_directory_path() / "itc-quant-XXXXXX";
    const int descriptor = mkostemp(name.data(), O_CLOEXEC);
    if (descriptor < 0) throw no_temporary_file();
    unlink(name.c_str());
    file_.reset(fdopen(descriptor, "w+b"), std::fclose);
  }
  if (std::fwrite(held_.data(), 1, held_.size(), file_.get()) != held_.size()) throw no_temporary_file();
  held_.clear();
}

}  // namespace itc::frontend
