#include "ir/lir/saved_model.hpp"

#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "ir/error.hpp"
#include "ir/lir/elements.hpp"
#include "ir/lir/file_layout.hpp"
#include "ir/lir/verify.hpp"

namespace itc::lir {
namespace {

constexpr std::string_view kMagic = "\x89ITC\r\n\x1a\n";
constexpr uint32_t kVersion = 2;
constexpr uint64_t kMaxFileBytes = uint64_t{1} << 36;
constexpr uint64_t kMaxRecords = uint64_t{1} << 24;

/// Stored as it lies in memory, which elements.cpp asserts to be little-endian.
template <class T>
concept Plain = (std::is_arithmetic_v<T> || std::is_enum_v<T>) && !std::is_same_v<T, bool>;

template <class T>
concept List = requires(T list) { list.resize(0); };

uint32_t extend_checksum(uint32_t checksum, const void* data, size_t size) {
  return size == 0 ? checksum : crc32_z(checksum, static_cast<const Bytef*>(data), size);
}

class Writer {
 public:
  explicit Writer(std::ostream& stream) : stream_(stream) {}

  void raw(const void* data, size_t size) {
    checksum_ = extend_checksum(checksum_, data, size);
    stream_.write(static_cast<const char*>(data), static_cast<std::streamsize>(size));
  }

  template <class T>
  void operator()(const T& value) {
    if constexpr (Plain<T> || std::is_same_v<T, bool>) {
      raw(&value, sizeof value);
    } else if constexpr (List<T>) {
      (*this)(uint64_t{value.size()});
      if constexpr (Plain<typename T::value_type>) {
        raw(value.data(), value.size() * sizeof value[0]);
      } else {
        for (const auto& element : value) (*this)(element);
      }
    } else {
      for_fields(value, *this);
    }
  }

  void operator()(const std::optional<TensorId>& id) { (*this)(id.value_or(-1)); }

  void operator()(const Op& op) {
    (*this)(std::string(name_of(op)));
    std::visit(*this, op);
  }

  [[nodiscard]] uint32_t checksum() const { return checksum_; }

 private:
  std::ostream& stream_;
  uint32_t checksum_ = 0;
};

/// Allocates only for bytes that the file is known to hold. Throws InternalError, as the verifier does.
class Reader {
 public:
  Reader(std::istream& stream, uint64_t size) : stream_(stream), left_(size) {}

  void raw(void* data, size_t size) {
    ensure(size <= left_ && stream_.read(static_cast<char*>(data), static_cast<std::streamsize>(size)),
           "it ends early");
    left_ -= size;
    checksum_ = extend_checksum(checksum_, data, size);
  }

  template <class T>
  void operator()(T& value) {
    if constexpr (Plain<T>) {
      raw(&value, sizeof value);
    } else if constexpr (List<T>) {
      const auto count = read<uint64_t>();
      if constexpr (Plain<typename T::value_type>) {
        ensure(count <= left_ / sizeof value[0], "it ends early");
        value.resize(count);
        raw(value.data(), count * sizeof value[0]);
      } else {
        ensure(count <= kMaxRecords, "a list has over {} entries", kMaxRecords);
        while (value.size() < count) (*this)(value.emplace_back());
      }
    } else {
      for_fields(value, *this);
    }
  }

  void operator()(bool& flag) {
    const auto byte = read<uint8_t>();
    ensure(byte <= 1, "a flag is neither 0 nor 1");
    flag = byte == 1;
  }

  void operator()(std::optional<TensorId>& id) {
    if (const auto stored = read<TensorId>(); stored != -1) id = stored;
  }

  void operator()(Op& op) {
    const auto name = read<std::string>();
    const bool known = [&]<class... Ops>(std::variant<Ops...>& variant) {
      return ((name == Ops::kName && (variant = Ops{}, true)) || ...);
    }(op);
    ensure(known, "an operator is unknown");
    std::visit(*this, op);
  }

  /// Version 1 lacks the last field, whose default is what it used.
  void operator()(Recurrent& op) {
    auto visit = [&](auto& field) {
      if (version > 1 || static_cast<void*>(&field) != &op.gate_bits) (*this)(field);
    };
    for_fields(op, visit);
  }

  template <class T>
  [[nodiscard]] T read() {
    T value{};
    (*this)(value);
    return value;
  }

  void finish() {
    const uint32_t computed = checksum_;
    ensure(read<uint32_t>() == computed, "its checksum is wrong");
    ensure(left_ == 0, "bytes follow its end");
  }

  uint32_t version = kVersion;

 private:
  std::istream& stream_;
  uint64_t left_;
  uint32_t checksum_ = 0;
};

void verify_samples(const SavedModel& model) {
  const Program& program = model.program;
  for (const std::vector<Bytes>& sample : model.samples) {
    ensure(sample.size() == program.inputs.size(), "a sample has the wrong number of inputs");
    for (size_t i = 0; i < sample.size(); ++i) {
      ensure(sample[i].size() == program.tensors[program.inputs[i].tensor].bytes(), "a sample has the wrong size");
    }
  }
}

}  // namespace

void save(const SavedModel& model, const std::filesystem::path& file) {
  std::ofstream stream(file, std::ios::binary);
  Writer writer(stream);
  writer.raw(kMagic.data(), kMagic.size());
  writer(kVersion);
  writer(model);
  writer(writer.checksum());
  stream.close();
  if (!stream) throw UserError("cannot write {}: {}", file.string(), std::strerror(errno));
}

SavedModel load(const std::filesystem::path& file) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(file, error);
  if (error) throw UserError("cannot read {}: {}", file.string(), error.message());
  std::ifstream stream(file, std::ios::binary);
  if (!stream) throw UserError("cannot read {}: {}", file.string(), std::strerror(errno));
  try {
    ensure(size <= kMaxFileBytes, "it is over {} GiB", kMaxFileBytes >> 30);
    Reader reader(stream, size);
    std::string magic(kMagic.size(), '\0');
    reader.raw(magic.data(), magic.size());
    if (magic != kMagic) throw UserError("{} is not an .itc file; itc-quant MODEL writes one", file.string());
    reader.version = reader.read<uint32_t>();
    if (reader.version < 1 || reader.version > kVersion) {
      throw UserError("{} has format version {}, and this itc-quant reads 1 to {}; update it, or quantize again",
                      file.string(), reader.version, kVersion);
    }
    auto model = reader.read<SavedModel>();
    reader.finish();
    verify(model.program);
    verify_samples(model);
    return model;
  } catch (const InternalError& fault) {
    throw UserError("{} is damaged ({}); quantize the model again", file.string(), fault.what());
  }
}

}  // namespace itc::lir
