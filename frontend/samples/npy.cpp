// NumPy's .npy format in its versions 1 to 3, alone and in an .npz archive.

#include "frontend/samples/npy.hpp"

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <charconv>
#include <cstring>

#include "frontend/files/archive.hpp"
#include "frontend/files/file.hpp"
#include "frontend/samples/column.hpp"
#include "frontend/samples/limits.hpp"

namespace itc::frontend {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";
constexpr std::string_view kLongDouble = "f16";

struct NumpyType {
  std::string_view code;
  at::ScalarType type;
};

constexpr NumpyType kTypes[] = {{"f2", at::kHalf}, {"f4", at::kFloat},  {"f8", at::kDouble}, {kLongDouble, at::kDouble},
                                {"i1", at::kChar}, {"i2", at::kShort},  {"i4", at::kInt},    {"i8", at::kLong},
                                {"u1", at::kByte}, {"u2", at::kUInt16}, {"u4", at::kUInt32}, {"u8", at::kUInt64},
                                {"b1", at::kBool}};

/// What follows a key of the header's Python dict.
std::string_view field(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = colon == std::string_view::npos ? colon : header.find_first_not_of(kSpaces, colon + 1);
  if (start == std::string_view::npos) throw DamagedFile("an array's header is incomplete");
  return header.substr(start);
}

Shape parse_shape(std::string_view text) {
  if (!text.starts_with('(') || text.find(')') == std::string_view::npos) throw DamagedFile("an array has no shape");
  Shape shape;
  // Python 2 wrote an L after each size.
  for (size_t at = 1; text[at = text.find_first_not_of("L, \t\r\n", at)] != ')';) {
    const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), shape.emplace_back());
    if (error != std::errc()) throw DamagedFile("an array has no shape");
    at = end - text.data();
  }
  return shape;
}

/// The header's dict, and the offset of the first element. `next` gives the file's bytes from front to back.
std::pair<std::string, int64_t> read_header(int64_t size, const std::function<void(void*, int64_t)>& next) {
  int64_t position = 0;
  const auto take = [&](int64_t count) {
    if (count > kMaxHeaderBytes) throw UserError("an array's header is over the limit of {} bytes", kMaxHeaderBytes);
    position += count;
    if (position > size) throw DamagedFile("an array's header is incomplete");
    std::string bytes(count, '\0');
    next(bytes.data(), count);
    return bytes;
  };
  if (take(std::ssize(kNpyMagic)) != kNpyMagic) throw DamagedFile("an array has no header");
  const std::string version = take(2);
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) throw DamagedFile("an array's version is not 1.0 to 3.0");
  uint32_t length = 0;
  std::ranges::copy(take(version[0] == 1 ? 2 : 4), reinterpret_cast<char*>(&length));
  std::string dict = take(length);
  return {std::move(dict), position};
}

/// In Fortran's order each sample is spread over the whole array, so the samples are gathered a few at a time.
ReadBytes in_row_order(const ReadBytes& bytes, const Shape& shape, int64_t width) {
  const int64_t size = element_count(shape) / shape[0];
  const int64_t step = std::max<int64_t>(kHeldBytes / (size * width), 1);
  Shape order(shape.size() + 1, std::ssize(shape));
  std::iota(order.rbegin() + 1, order.rend(), 0);
  Spool spool;
  for (int64_t first = 0; first < shape[0]; first += step) {
    const int64_t rows = std::min(step, shape[0] - first);
    Shape stored(shape.rbegin(), shape.rend());
    stored.back() = rows;
    stored.push_back(width);
    checked_count(stored, 8 * kMaxElements);
    const at::Tensor block = at::empty(stored, at::kByte);
    const int64_t pieces = rows == shape[0] ? 1 : size;
    const int64_t length = block.numel() / pieces;
    for (int64_t i = 0; i < pieces; ++i) {
      bytes((i * shape[0] + first) * width, length, block.data_ptr<uint8_t>() + i * length);
    }
    spool.append(block.permute(order).contiguous().const_data_ptr(), block.numel());
  }
  return std::move(spool).finish();
}

ReadBytes swapped(ReadBytes bytes, int64_t width) {
  return [bytes = std::move(bytes), width](int64_t offset, int64_t count, void* target) {
    bytes(offset, count, target);
    char* data = static_cast<char*>(target);
    for (int64_t i = 0; i < count; i += width) std::reverse(data + i, data + i + width);
  };
}

/// The format does not say which long double it means, so this takes the machine's own, as NumPy does.
ReadBytes as_doubles(ReadBytes bytes) {
  static_assert(sizeof(long double) == 2 * sizeof(double));
  return [bytes = std::move(bytes)](int64_t offset, int64_t count, void* target) {
    std::vector<long double> wide(count / sizeof(double));
    bytes(2 * offset, 2 * count, wide.data());
    std::ranges::copy(wide, static_cast<double*>(target));
  };
}

Column parse_array(std::string name, int64_t size, const std::pair<std::string, int64_t>& header, ReadBytes file) {
  const auto& [dict, start] = header;
  std::string_view description = field(dict, "descr");
  description = description.substr(1, description.find(description[0], 1) - 1);
  const std::string_view code = description.substr(std::min(description.find_first_not_of("<>|="), description.size()));
  const NumpyType* type = std::ranges::find(kTypes, code, &NumpyType::code);
  if (type == std::end(kTypes)) return {std::move(name)};

  const Shape shape = parse_shape(field(dict, "shape"));
  const int64_t width = code == kLongDouble ? 16 : c10::elementSize(type->type);
  const int64_t count = checked_count(shape, kMaxSamples << 16);
  if (count * width > size - start) throw DamagedFile("an array has fewer values than its shape says");
  ReadBytes bytes = [file = std::move(file), start](int64_t offset, int64_t length, void* target) {
    file(start + offset, length, target);
  };
  if (field(dict, "fortran_order").starts_with("True") && shape.size() > 1) {
    bytes = lazy_bytes([=] { return in_row_order(bytes, shape, width); });
  }
  if (description.starts_with('>')) bytes = swapped(bytes, width);
  if (code == kLongDouble) bytes = as_doubles(bytes);
  return column_at(std::move(name), {type->type, shape}, bytes, 0);
}

}  // namespace

Column open_npy(const std::filesystem::path& file) {
  const int64_t size = file_size(file);
  const ReadBytes bytes = file_bytes(file);
  int64_t position = 0;
  const auto next = [&](void* target, int64_t count) {
    bytes(std::exchange(position, position + count), count, target);
  };
  return parse_array(file.stem(), size, read_header(size, next), bytes);
}

Columns open_npz(const std::filesystem::path& file) {
  const Archive archive(file, false, /*compare_headers=*/true);
  if (std::ssize(archive.names()) > kMaxArrays) {
    throw UserError("it holds more than the limit of {} arrays; put the samples along the first axis of one",
                    kMaxArrays);
  }
  Columns columns;
  for (const std::string& name : archive.names()) {
    if (!name.ends_with(".npy")) continue;
    const int64_t size = archive.size(name);
    Archive::Stream stream = archive.open(name);
    const auto header = read_header(size, [&](void* target, int64_t count) { stream.read(target, count); });
    columns.push_back(parse_array(name.substr(0, name.size() - 4), size, header, entry_bytes(file, name)));
  }
  if (columns.empty()) throw UserError("this archive holds no arrays, so no samples; if it is a folder's, unpack it");
  return columns;
}

std::string npy_header(at::ScalarType type, const Shape& shape) {
  const NumpyType* known = std::ranges::find(kTypes, type, &NumpyType::type);
  ensure(known != std::end(kTypes), "NumPy has no type for {}", c10::toString(type));
  std::string dict = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({:13}{}), }}", known->code,
                                 fmt::join(shape, ","), shape.size() == 1 ? "," : "");
  dict.append(63 - (dict.size() + 10) % 64, ' ') += '\n';
  return fmt::format("{}\1{}{}{}{}", kNpyMagic, '\0', static_cast<char>(dict.size() % 256),
                     static_cast<char>(dict.size() / 256), dict);
}

}  // namespace itc::frontend
