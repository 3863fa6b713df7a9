#include "frontend/files/pickle.hpp"

#include <ATen/ATen.h>

#include <bit>
#include <cstring>
#include <map>
#include <unordered_map>

#include "frontend/files/file.hpp"
#include "frontend/files/limits.hpp"

namespace itc::frontend {
namespace {

using Kind = Pickled::Kind;

void require(bool holds, std::string_view cause) {
  if (!holds) throw DamagedFile(cause);
}

std::string_view take(std::string_view& bytes, uint64_t count) {
  require(count <= bytes.size(), "it ends early");
  const std::string_view front = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return front;
}

/// Little-endian. Only the low 64 bits are kept.
uint64_t take_unsigned(std::string_view& bytes, uint64_t count) {
  uint64_t value = 0;
  std::memcpy(&value, take(bytes, count).data(), std::min<size_t>(count, sizeof value));
  return value;
}

/// The element type that a storage class or a dtype stands for.
at::ScalarType element_type(const Pickled& global) {
  static const std::map<std::string, at::ScalarType, std::less<>> types = {{"FloatStorage", at::kFloat},
                                                                           {"DoubleStorage", at::kDouble},
                                                                           {"HalfStorage", at::kHalf},
                                                                           {"LongStorage", at::kLong},
                                                                           {"BFloat16Storage", at::kBFloat16},
                                                                           {"IntStorage", at::kInt},
                                                                           {"ShortStorage", at::kShort},
                                                                           {"CharStorage", at::kChar},
                                                                           {"ByteStorage", at::kByte},
                                                                           {"BoolStorage", at::kBool},
                                                                           {"UntypedStorage", at::kByte},
                                                                           {"uint16", at::kUInt16},
                                                                           {"uint32", at::kUInt32},
                                                                           {"uint64", at::kUInt64}};
  const auto found = types.find(global.last_name());
  if (found == types.end()) throw UserError("it holds tensors of {:?}; save the model in float32", global.text);
  return found->second;
}

/// The number that a call of NumPy's `scalar(dtype, bytes)` makes, as options computed with NumPy are pickled.
std::optional<Pickled> numpy_number(const std::string& function, const std::vector<Pickled*>& arguments) {
  if (!function.ends_with(".multiarray.scalar") || arguments.size() != 2 || arguments[0]->items.empty()) return {};
  // Protocol 2 writes bytes as a call that encodes a text as Latin-1.
  const bool is_text = !arguments[1]->items.empty();
  const std::string& text = (is_text ? arguments[1]->items[0] : arguments[1])->text;
  uint64_t bits = 0;
  for (size_t i = 0, shift = 0; i < text.size() && shift < 64; ++i, shift += 8) {
    const auto lead = static_cast<uint8_t>(text[i]);
    const uint8_t byte = is_text && lead >= 0x80 ? (lead << 6) | (text[++i] & 0x3f) : lead;
    bits |= uint64_t{byte} << shift;
  }
  const std::string& type = arguments[0]->items[0]->text;
  const int64_t integer = type == "i4" ? static_cast<int32_t>(bits) : static_cast<int64_t>(bits);
  if (type == "f8") return Pickled{.kind = Kind::Float, .real = std::bit_cast<double>(bits)};
  if (type == "f4") return Pickled{.kind = Kind::Float, .real = std::bit_cast<float>(static_cast<uint32_t>(bits))};
  if (type != "i8" && type != "i4" && type != "b1") return {};
  return Pickled{type == "b1" ? Kind::Bool : Kind::Int, integer, static_cast<double>(integer)};
}

/// The stack machine of Python's pickletools, for protocols 2 to 5.
class Machine {
 public:
  Machine(std::deque<Pickled>& objects, std::string_view& bytes, const Unpickler::LoadStorage& load)
      : objects_(objects), bytes_(bytes), load_(load) {}

  const Pickled& run() {
    for (int code = number(1); code != '.'; code = number(1)) {
      step(code);
      require(stack_.size() + marks_.size() + memo_.size() <= 2 * kMaxItems, "it has too many objects");
    }
    return *pop();
  }

 private:
  uint64_t number(uint64_t size) { return take_unsigned(bytes_, size); }

  std::string line() {
    std::string text(take(bytes_, bytes_.find('\n')));
    take(bytes_, 1);
    return text;
  }

  Pickled& push(Pickled object) {
    require(std::ssize(objects_) < kMaxItems, "it has too many objects");
    stack_.push_back(&objects_.emplace_back(std::move(object)));
    return objects_.back();
  }

  void push_integer(int64_t value, Kind kind = Kind::Int) { push({kind, value, static_cast<double>(value)}); }
  void push_string(int length_size) {
    push({.kind = Kind::String, .text = std::string(take(bytes_, number(length_size)))});
  }
  void push_list(std::vector<Pickled*> items) { push({.kind = Kind::List, .items = std::move(items)}); }

  void push_signed(uint64_t size) {
    const int unused_bits = size == 0 || size >= 8 ? 0 : 64 - 8 * size;
    push_integer(static_cast<int64_t>(number(size) << unused_bits) >> unused_bits);
  }

  Pickled* top() {
    require(!stack_.empty(), "its stack is empty");
    return stack_.back();
  }

  std::vector<Pickled*> pop(size_t count) {
    require(count <= stack_.size(), "its stack is empty");
    std::vector<Pickled*> items(stack_.end() - count, stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Pickled* pop() { return pop(1).front(); }

  std::vector<Pickled*> pop_to_mark() {
    require(!marks_.empty(), "a mark is missing");
    const size_t mark = marks_.back();
    marks_.pop_back();
    return pop(stack_.size() - mark);
  }

  /// A short pickle can ask for many copies of one long object.
  template <class Container>
  Container counted(const Container& copied) {
    copied_bytes_ += std::span(copied).size_bytes();
    require(copied_bytes_ <= kMaxTextBytes, "it repeats objects too often");
    return copied;
  }

  void append(const std::vector<Pickled*>& items) { std::ranges::copy(items, std::back_inserter(top()->items)); }

  void set_items(const std::vector<Pickled*>& items) {
    for (size_t i = 0; i + 1 < items.size(); i += 2) top()->entries.emplace_back(items[i], items[i + 1]);
  }

  /// LibTorch, which reads TorchScript's pickles after us, allocates a table as long as the key.
  void remember(uint64_t key) {
    require(key <= kMaxItems, "it has too many objects");
    memo_[key] = top();
  }

  void recall(uint64_t key) {
    require(memo_.contains(key), "it refers to an unknown object");
    stack_.push_back(memo_[key]);
  }

  void construct(const std::vector<Pickled*>& call) {
    const std::string& name = call[0]->text;
    const std::vector<Pickled*>& arguments = call[1]->items;
    if (name.starts_with("torch._utils._rebuild_tensor")) {
      require(arguments.size() >= 4 && arguments[0]->kind == Kind::Storage, "a tensor has no storage");
      const bool names_type = name.ends_with("v3") && arguments.size() > 6;
      const at::ScalarType type = element_type(names_type ? *arguments[6] : *arguments[0]);
      push({.kind = Kind::Tensor,
            .tensor = view_storage(arguments[0]->tensor, type, arguments[2]->integers(), arguments[3]->integers(),
                                   arguments[1]->integer)});
    } else if (name.starts_with("torch._utils._rebuild_parameter") || name.starts_with("torch.jit._pickle.") ||
               name == "torch.Size") {
      require(!arguments.empty(), "a wrapper is empty");
      stack_.push_back(arguments[0]);
    } else if (name == "torch.storage._load_from_bytes") {
      throw UserError(
          "pickle.dump has written this file; load it in Python, and save the model with torch.export.save");
    } else if (const std::optional<Pickled> number = numpy_number(name, arguments)) {
      push(*number);
    } else if (name == "collections.OrderedDict") {
      push({.kind = Kind::Dict});
    } else {
      push({.kind = Kind::Object, .text = counted(name), .items = counted(arguments)});
    }
  }

  void set_state(const Pickled& state) {
    if (top()->kind == Kind::Object) top()->entries = counted(state.entries);
  }

  /// ("storage", class, key, device, count), or in the old format also ("module", class, file, source).
  void load_persistent(const std::vector<Pickled*>& id) {
    require(id.size() >= 2, "a storage has no name");
    if (id[0]->text == "module") return stack_.push_back(id[1]);
    require(id.size() >= 5, "a storage has no name");
    const int64_t bytes =
        checked_count({&id[4]->integer, 1}, 8 * kMaxElements) * c10::elementSize(element_type(*id[1]));
    at::Tensor& storage = storages_[counted(id[2]->text)];
    if (!storage.defined()) storage = load_(id[2]->text, bytes);
    push({.kind = Kind::Storage, .text = counted(id[1]->text), .tensor = storage});
  }

  void push_global(const std::string& module, const std::string& name) {
    push({.kind = Kind::Global, .text = counted(module) + '.' + counted(name)});
  }

  void step(int code) {
    switch (code) {
      case 0x80: number(1); return;  // PROTO
      case 0x95: number(8); return;  // FRAME
      case '(': return marks_.push_back(stack_.size());
      case '0': pop(); return;
      case '1': pop_to_mark(); return;
      case '2': return stack_.push_back(top());
      case 'N': push({}); return;
      case 0x88: return push_integer(1, Kind::Bool);
      case 0x89: return push_integer(0, Kind::Bool);
      case 'K': return push_integer(number(1));
      case 'M': return push_integer(number(2));
      case 'J': return push_signed(4);
      case 0x8a: return push_signed(number(1));
      case 0x8b: return push_signed(number(4));
      case 'G': push({.kind = Kind::Float, .real = std::bit_cast<double>(__builtin_bswap64(number(8)))}); return;
      case 'U':
      case 'C':
      case 0x8c: return push_string(1);
      case 'X':
      case 'T':
      case 'B': return push_string(4);
      case 0x8d:
      case 0x8e:
      case 0x96: return push_string(8);
      case ']':
      case ')':
      case 0x8f: return push_list({});
      case 't':
      case 'l':
      case 0x91: return push_list(pop_to_mark());
      case 0x85:
      case 0x86:
      case 0x87: return push_list(pop(code - 0x84));
      case '}': push({.kind = Kind::Dict}); return;
      case 'a': return append(pop(1));
      case 'e':
      case 0x90: return append(pop_to_mark());
      case 's': return set_items(pop(2));
      case 'u': return set_items(pop_to_mark());
      case 'q': return remember(number(1));
      case 'r': return remember(number(4));
      case 0x94: memo_.emplace(memo_.size(), top()); return;
      case 'h': return recall(number(1));
      case 'j': return recall(number(4));
      case 'c': {
        const std::string module = line();
        return push_global(module, line());
      }
      case 0x93: {
        const std::vector<Pickled*> parts = pop(2);
        return push_global(parts[0]->text, parts[1]->text);
      }
      case 'R':
      case 0x81: return construct(pop(2));
      case 0x92: return construct(pop(3));
      case 'b': return set_state(*pop());
      case 'Q': return load_persistent(pop()->items);
      default: require(false, fmt::format("it has the unknown instruction {:#x}", code));
    }
  }

  std::deque<Pickled>& objects_;
  std::string_view& bytes_;
  const Unpickler::LoadStorage& load_;
  std::vector<Pickled*> stack_;
  std::vector<size_t> marks_;
  std::unordered_map<uint64_t, Pickled*> memo_;
  std::map<std::string, at::Tensor> storages_;
  int64_t copied_bytes_ = 0;
};

}  // namespace

const Pickled* Pickled::find(std::string_view key) const {
  const auto found = std::ranges::find_if(entries, [&](const auto& entry) { return entry.first->text == key; });
  return found == entries.end() ? nullptr : found->second;
}

Shape Pickled::integers() const {
  if (kind == Kind::Int) return {integer};
  Shape values;
  for (const Pickled* item : items) values.push_back(item->integer);
  return values;
}

const Pickled& Unpickler::read(std::string_view& bytes, const LoadStorage& load) {
  return Machine(objects_, bytes, load).run();
}

const Pickled& Unpickler::read_saved(const std::filesystem::path& file, Load load) {
  if (Archive::starts(read_file(file, 4))) {
    const Archive archive(file, true);
    const std::string text = archive.text("data.pkl");
    std::string_view bytes = text;
    return read(bytes, [&](const std::string& key, int64_t size) {
      return load == Load::Shapes ? storage_without_data(size) : read_storage(archive, "data/" + key);
    });
  }

  // Pickles of a magic number, a version, the machine, the object and its storages' keys; then the storages.
  const std::string text = read_file(file);
  std::string_view bytes = text;
  std::map<std::string, at::Tensor> storages;
  int64_t bytes_left = std::ssize(text);
  const LoadStorage allocate = [&](const std::string& key, int64_t size) {
    require((bytes_left -= size) >= 0, "it ends early");
    return storages[key] = at::zeros({size}, at::kByte);
  };
  if (const Pickled& first = read(bytes, allocate); first.kind != Kind::Int) return first;
  read(bytes, allocate);
  read(bytes, allocate);
  const Pickled& object = read(bytes, allocate);
  for (const Pickled* key : read(bytes, allocate).items) {
    const auto storage = storages.extract(key->text);
    require(!storage.empty(), "it has a storage that no tensor uses");
    take(bytes, sizeof(int64_t));
    std::ranges::copy(take(bytes, storage.mapped().numel()), static_cast<char*>(storage.mapped().data_ptr()));
  }
  require(storages.empty(), "a tensor has no storage");
  return object;
}

at::Tensor read_storage(const Archive& archive, const std::string& name) {
  if (archive.has("byteorder") && archive.text("byteorder") != "little") {
    throw UserError("it was saved on a big-endian machine; load it in PyTorch on this one and save it again");
  }
  const int64_t size = archive.size(name);
  at::Tensor bytes = at::empty({checked_count({&size, 1}, 4 * kMaxElements)}, at::kByte);
  if (size > 0) archive.open(name).read(bytes.data_ptr(), size);
  return bytes;
}

at::Tensor storage_without_data(int64_t bytes) { return at::empty({bytes}, at::dtype(at::kByte).device(at::kMeta)); }

at::Tensor view_storage(const at::Tensor& bytes, at::ScalarType type, const Shape& sizes, const Shape& strides,
                        int64_t offset) {
  if (checked_count(sizes) == 0) return at::empty(sizes, type);
  if (!bytes.defined()) return at::empty({}, type).expand(sizes);
  const int64_t available = bytes.numel() / c10::elementSize(type);
  bool fits = sizes.size() == strides.size() && offset >= 0 && offset < available;
  int64_t last = offset;
  for (size_t axis = 0; fits && axis < sizes.size(); ++axis) {
    fits = strides[axis] >= 0 && strides[axis] <= 4 * kMaxElements;
    fits = fits && (last += (sizes[axis] - 1) * strides[axis]) < available;
  }
  if (!fits) throw DamagedFile("a tensor lies outside its storage");
  if (bytes.is_meta()) return view_storage({}, type, sizes, strides, offset);
  if (type == at::kBool) bytes.clamp_max_(1);
  return at::empty({0}, type).set_(bytes.storage(), offset, sizes, strides);
}

}  // namespace itc::frontend
