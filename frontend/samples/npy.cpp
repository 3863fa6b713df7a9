// NumPy's .npy format, alone and in an .npz archive.

#include <ATen/ATen.h>
#include <fmt/ranges.h>
#include <zip.h>

#include <charconv>
#include <cstring>
#include <deque>
#include <mutex>

#include "frontend/files/archive.hpp"
#include "frontend/files/file.hpp"
#include "frontend/files/limits.hpp"
#include "frontend/sample_files.hpp"
#include "frontend/samples/column.hpp"

namespace itc::frontend {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr int64_t kMaxHeaderBytes = 1 << 16;
constexpr int64_t kMaxFileElements = int64_t{1} << 48;
/// An entry up to this size is read at once, which makes going back in it free.
constexpr int64_t kHeldBytes = 8 << 20;

constexpr std::array<std::pair<std::string_view, at::ScalarType>, 12> kTypes = {{{"f4", at::kFloat},
                                                                                 {"f8", at::kDouble},
                                                                                 {"f2", at::kHalf},
                                                                                 {"i1", at::kChar},
                                                                                 {"i2", at::kShort},
                                                                                 {"i4", at::kInt},
                                                                                 {"i8", at::kLong},
                                                                                 {"u1", at::kByte},
                                                                                 {"u2", at::kUInt16},
                                                                                 {"u4", at::kUInt32},
                                                                                 {"u8", at::kUInt64},
                                                                                 {"b1", at::kBool}}};

using ReadBytes = std::function<void(int64_t offset, int64_t count, void* target)>;

/// What follows a key of the header's Python dict.
std::string_view field(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = colon == std::string_view::npos ? colon : header.find_first_not_of(' ', colon + 1);
  if (start == std::string_view::npos) throw DamagedFile("an array's header is incomplete");
  return header.substr(start);
}

Shape parse_shape(std::string_view text) {
  if (!text.starts_with('(') || text.find(')') == std::string_view::npos) throw DamagedFile("an array has no shape");
  Shape shape;
  for (size_t at = text.find_first_not_of("( "); text[at] != ')'; at = text.find_first_not_of("L, ", at)) {
    const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), shape.emplace_back());
    if (error != std::errc()) throw DamagedFile("an array has no shape");
    at = end - text.data();
  }
  return shape;
}

/// An array of strings or objects has no `read`.
Column parse_array(std::string name, int64_t size, const ReadBytes& read_bytes) {
  std::string header(std::min(size, kMaxHeaderBytes), '\0');
  read_bytes(0, std::ssize(header), header.data());
  if (header.size() < 12 || !header.starts_with(kMagic)) throw DamagedFile("an array has no header");
  const int64_t length_bytes = header[6] == 1 ? 2 : 4;
  int64_t start = 0;
  std::memcpy(&start, &header[8], length_bytes);
  start += 8 + length_bytes;
  if (start > std::ssize(header)) throw DamagedFile("an array's header is incomplete");
  header = header.substr(0, start).substr(8 + length_bytes);

  const std::string_view description = field(header, "descr");
  const auto type = std::ranges::find_if(kTypes, [&](const auto& known) {
    return description.size() > 4 && description.substr(2, 2) == known.first && description[4] == description[0];
  });
  Column column{std::move(name), {at::kFloat, parse_shape(field(header, "shape"))}};
  if (type == kTypes.end()) return column;
  const at::ScalarType element = column.header.type = type->second;
  const int64_t width = c10::elementSize(element);
  const int64_t count = checked_count(column.header.shape, kMaxFileElements);
  if (count * width > size - start) throw DamagedFile("an array has fewer values than its shape says");
  column.read = [=, is_big_endian = description[1] == '>'](int64_t begin, int64_t end) {
    at::Tensor bytes = at::empty({end - begin, width}, at::kByte);
    if (end > begin) read_bytes(start + begin * width, bytes.numel(), bytes.data_ptr());
    if (is_big_endian) bytes = bytes.flip(1);
    return element == at::kBool ? bytes.flatten().ne(0) : bytes.flatten().view(element);
  };
  if (!field(header, "fortran_order").starts_with("True")) return column;
  // Each sample is spread over the whole array, so it has to be held.
  const Shape reversed(column.header.shape.rbegin(), column.header.shape.rend());
  Shape order(reversed.size());
  std::iota(order.rbegin(), order.rend(), 0);
  return column_of(column.name,
                   column.read(0, checked_count(reversed, 4 * kMaxElements)).view(reversed).permute(order));
}

/// Reads an entry at any offset. Its checksum is verified first, so no damaged sample is ever handed out.
class EntryReader {
 public:
  EntryReader(std::filesystem::path file, std::string name) : file_(std::move(file)), name_(std::move(name)) {}

  void read(int64_t offset, int64_t count, void* target) {
    const std::scoped_lock lock(mutex_);
    if (!archive_) archive_.emplace(file_, false);
    const int64_t size = archive_->size(name_);
    if (offset > 0 && !std::exchange(is_verified_, true) && size > kHeldBytes) archive_->open(name_).skip(size);
    if (!stream_ || offset < stream_->position() - std::ssize(recent_)) {
      stream_ = archive_->open(name_);
      recent_.clear();
    }
    // Threads ask for neighbouring pieces in any order, so what was passed over lately is kept.
    const int64_t end = size <= kHeldBytes ? size : offset + count;
    if (offset - stream_->position() > kHeldBytes) {
      stream_->skip(offset - kHeldBytes - stream_->position());
      recent_.clear();
    }
    if (const int64_t missing = end - stream_->position(); missing > 0) {
      const int64_t kept = std::max(stream_->position() - offset, kHeldBytes);
      if (std::ssize(recent_) > 2 * kept) recent_.erase(0, recent_.size() - kept);
      recent_.resize(recent_.size() + missing);
      stream_->read(recent_.data() + recent_.size() - missing, missing);
    }
    std::memcpy(target, recent_.data() + recent_.size() - (stream_->position() - offset), count);
  }

 private:
  std::filesystem::path file_;
  std::string name_;
  std::mutex mutex_;
  std::optional<Archive> archive_;
  std::optional<Archive::Stream> stream_;
  std::string recent_;  ///< The bytes just before the stream's position.
  bool is_verified_ = false;
};

std::string npy_header(const at::Tensor& array) {
  const auto type = std::ranges::find(kTypes, array.scalar_type(), [](const auto& known) { return known.second; });
  ensure(type != kTypes.end(), "NumPy has no type for {}", c10::toString(array.scalar_type()));
  std::string text = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}", type->first,
                                 fmt::join(array.sizes(), ", "), array.dim() == 1 ? "," : "");
  text.append(63 - (text.size() + 10) % 64, ' ') += '\n';
  return fmt::format("{}\1{}{}{}{}", kMagic, '\0', static_cast<char>(text.size() % 256),
                     static_cast<char>(text.size() / 256), text);
}

}  // namespace

Column open_npy(const std::filesystem::path& file) {
  return parse_array(file.stem(), std::filesystem::file_size(file),
                     [file](int64_t offset, int64_t count, void* target) {
                       const std::string bytes = read_file(file, count, offset);
                       if (std::ssize(bytes) != count) throw DamagedFile("it has become shorter");
                       std::ranges::copy(bytes, static_cast<char*>(target));
                     });
}

Columns open_npz(const std::filesystem::path& file) {
  const Archive archive(file, false);
  if (std::ssize(archive.names()) > kMaxArrays)
    throw UserError("it holds more than the limit of {} arrays", kMaxArrays);
  Columns columns;
  for (const std::string& name : archive.names()) {
    if (!name.ends_with(".npy")) continue;
    const auto reader = std::make_shared<EntryReader>(file, name);
    columns.push_back(
        parse_array(name.substr(0, name.size() - 4), archive.size(name),
                    [reader](int64_t offset, int64_t count, void* target) { reader->read(offset, count, target); }));
  }
  return columns;
}

void write_npz(const std::filesystem::path& file, const std::vector<std::pair<std::string, at::Tensor>>& arrays) {
  // libzip writes a new file beside the old one, and renames it once it is whole.
  int code = 0;
  std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open(file.c_str(), ZIP_CREATE | ZIP_TRUNCATE, &code),
                                                         zip_discard);
  if (!archive) throw UserError("{}: it cannot be written; name a file in a folder that exists", file.string());
  std::deque<std::pair<std::string, at::Tensor>> contents;
  for (const auto& [name, array] : arrays) {
    auto& [header, values] = contents.emplace_back(npy_header(array), array.contiguous());
    const std::array<zip_buffer_fragment_t, 2> parts = {{{reinterpret_cast<uint8_t*>(header.data()), header.size()},
                                                         {static_cast<uint8_t*>(values.data_ptr()), values.nbytes()}}};
    zip_source_t* source = zip_source_buffer_fragment(archive.get(), parts.data(), parts.size(), 0);
    const int64_t index = zip_file_add(archive.get(), (name + ".npy").c_str(), source, ZIP_FL_ENC_GUESS);
    ensure(index >= 0, "{}", zip_strerror(archive.get()));
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
    zip_file_set_dostime(archive.get(), index, 0, /*1 January 1980*/ 0x21, 0);
  }
  if (zip_close(archive.get()) != 0)
    throw UserError("{}: it cannot be written: {}", file.string(), zip_strerror(archive.get()));
  std::ignore = archive.release();
}

}  // namespace itc::frontend
