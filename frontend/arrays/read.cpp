// Follows C's declarations just far enough to find the initializers of arrays.

#include "frontend/arrays/read.hpp"

#include <algorithm>
#include <memory>
#include <set>

#include "frontend/arrays/initializer.hpp"
#include "frontend/files/limits.hpp"

namespace itc::frontend::arrays {
namespace {

struct Declarator;

struct Record {
  std::vector<Declarator> members;
  std::map<std::string_view, size_t> places;
};

/// What a declaration says about one name.
struct Declarator {
  std::string_view name;
  std::optional<ElementType> type;
  std::shared_ptr<const Record> record;
  Shape sizes;
  bool has_unknown_size = false;
  bool is_plain = true;  ///< No pointer or bit field.
  bool is_packed = false;
  int64_t alignment = 1;
  int64_t offset = 0;

  [[nodiscard]] bool is_array() const { return type && is_plain && !sizes.empty(); }
};

class Reader {
 public:
  explicit Reader(std::string_view source)
      : lexer_(source), constants_(lexer_), budget_(kMaxUnstatedBytes + 4 * std::ssize(source)) {}

  Found read() && {
    while (!lexer_.peek().empty()) {
      if (!lexer_.take('}') && !lexer_.take(';')) take_declaration(nullptr, 0);
    }
    if (found_.arrays.empty()) {
      throw UserError("it has no array of numbers with an initializer{}",
                      found_.notes.empty() ? "" : ": " + found_.notes[0]);
    }
    return std::move(found_);
  }

 private:
  /// A size or an alignment, up to its closing bracket. Empty if another file defines it.
  std::optional<int64_t> take_size(char closing) {
    try {
      const Number size = constants_.take_expression();
      if (size.is_real || size.integer < 0 || size.integer > kMaxElements) {
        throw lexer_.error(fmt::format("a size is not from 0 to the limit of {}", kMaxElements));
      }
      lexer_.expect(closing);
      return static_cast<int64_t>(size.integer);
    } catch (const UnknownName&) {
      while (!lexer_.take(closing)) lexer_.skip();
      return std::nullopt;
    }
  }

  /// What follows __attribute__, alignas or the name of a macro or function.
  void take_arguments(std::string_view word, Declarator& declarator) {
    for (int64_t depth = 0; depth > 0 || lexer_.is_at('(');) {
      if (lexer_.peek().empty()) lexer_.expect(')');
      const bool aligns = word == "aligned" || word == "alignas" || word == "_Alignas" || word == "__aligned__";
      word = lexer_.take();
      if (aligns && word == "(" && !lexer_.is_at_word()) {
        declarator.alignment = std::max(declarator.alignment, take_size(')').value_or(1));
      } else {
        declarator.is_packed |= word == "packed" || word == "__packed__";
        depth += (word == "(") - (word == ")");
      }
    }
  }

  std::shared_ptr<const Record> take_members(bool is_union, bool is_packed, int depth) {
    if (depth > kMaxNesting) throw lexer_.error(fmt::format("structs are nested deeper than {}", kMaxNesting));
    const auto record = std::make_shared<Record>();
    while (!lexer_.take('}')) {
      if (lexer_.peek().empty()) lexer_.expect('}');
      if (!lexer_.take(';')) take_declaration(record.get(), depth + 1);
    }
    Declarator whole{.is_packed = is_packed};
    while (lexer_.peek() == "__attribute__") take_arguments(lexer_.take(), whole);
    int64_t offset = 0;
    for (Declarator& member : record->members) {
      record->places.emplace(member.name, &member - record->members.data());
      const int64_t bytes = member.is_plain && member.type ? member.type->bytes : sizeof(void*);
      const int64_t alignment = std::max(member.alignment, member.is_packed || whole.is_packed ? 1 : bytes);
      member.offset = is_union ? 0 : (offset + alignment - 1) / alignment * alignment;
      offset = member.offset + bytes * element_count(member.sizes);
    }
    return record;
  }

  /// Takes words, brackets and a struct's body, up to what ends a declarator. `words` keeps those of the type.
  void take_declarator(std::vector<std::string_view>& words, Declarator& declarator, int depth) {
    const auto has = [&](std::string_view word) { return std::ranges::find(words, word) != words.end(); };
    bool follows_call = false;
    while (!lexer_.is_at('=') && !lexer_.is_at(',') && !lexer_.is_at(';') && !lexer_.is_at('}') &&
           !lexer_.peek().empty()) {
      if (lexer_.is_at_word()) {
        const std::string_view word = lexer_.take();
        if (lexer_.is_at('(')) {
          follows_call |= !word.starts_with('_') && !word.starts_with("align") && (has("struct") || has("union"));
          take_arguments(word, declarator);
        } else if (declarator.sizes.empty() && std::ssize(words) < kMaxNesting) {
          words.push_back(word);
        }
      } else if (lexer_.is_at('{')) {
        if (declarator.record || follows_call || (!has("struct") && !has("union"))) return;
        lexer_.take();
        declarator.record = take_members(has("union"), declarator.is_packed, depth);
        if (words.back() != "struct" && words.back() != "union") records_[words.back()] = declarator.record;
      } else if (!words.empty() && lexer_.take('[')) {
        const std::optional<int64_t> size = lexer_.take(']') ? 0 : take_size(']');
        declarator.has_unknown_size |= !size;
        declarator.sizes.push_back(size.value_or(0));
        checked_count(declarator.sizes);
      } else {
        if (std::isgraph(static_cast<uint8_t>(lexer_.peek()[0])) == 0)
          throw lexer_.error("a character is no part of C");
        declarator.is_plain = declarator.is_plain && !lexer_.is_at('*') && !lexer_.is_at('(');
        if (lexer_.peek().starts_with('"')) words.push_back(lexer_.peek());
        lexer_.skip();
      }
    }
  }

  /// One declaration of the file, or of a struct's `members`.
  void take_declaration(Record* members, int depth) {
    std::vector<std::string_view> words;
    Declarator declarator;
    do {
      declarator = {.record = declarator.record};
      take_declarator(words, declarator, depth);
      if (lexer_.is_at('{')) {
        const bool only_groups = std::ranges::any_of(words, [](auto word) { return word == "namespace"; }) ||
                                 (!words.empty() && words.back().starts_with('"'));
        return only_groups ? lexer_.expect('{') : lexer_.skip();
      }
      if (!words.empty()) {
        declarator.name = words.back();
        words.pop_back();
      }
      resolve(words, declarator);
      if (members != nullptr) members->members.push_back(declarator);
      if (lexer_.take('=')) take_value(declarator, "");
    } while (lexer_.take(','));
    if (!lexer_.is_at('}') && !lexer_.peek().empty()) lexer_.expect(';');
  }

  void resolve(const std::vector<std::string_view>& words, Declarator& declarator) {
    for (const std::string_view word : words) {
      if (!declarator.record && records_.contains(word)) declarator.record = records_[word];
    }
    if (!declarator.record) declarator.type = constants_.type_of(words);
    if (std::ranges::count(words, "typedef") == 0 || !declarator.is_plain || !declarator.sizes.empty()) return;
    if (declarator.record) records_[declarator.name] = declarator.record;
    if (declarator.type) constants_.define(declarator.name, *declarator.type);
  }

  void take_value(const Declarator& declarator, std::string_view owner) {
    if (declarator.is_array()) return take_array(declarator, owner);
    const bool is_struct = declarator.record && declarator.is_plain && declarator.sizes.empty();
    if (is_struct && owner.empty() && lexer_.take('{')) return take_struct(declarator);
    if (declarator.is_plain && (is_struct || !declarator.sizes.empty())) {
      found_.notes.push_back(fmt::format("passed over {}, whose type is no known type of number", declarator.name));
    }
    while (!lexer_.is_at(',') && !lexer_.is_at(';') && !lexer_.is_at('}')) lexer_.skip();
  }

  void take_struct(const Declarator& declarator) {
    const Record& record = *declarator.record;
    for (size_t next = 0; !lexer_.is_at('}'); ++next) {
      if (lexer_.take('.')) {
        const auto place = record.places.find(lexer_.peek());
        if (place == record.places.end())
          throw lexer_.error(fmt::format("{} has no member {:?}", declarator.name, lexer_.peek()));
        next = place->second;
        lexer_.take();
        lexer_.expect('=');
      }
      if (next >= record.members.size())
        throw lexer_.error(fmt::format("{} has more values than members", declarator.name));
      take_value(record.members[next], declarator.name);
      if (!lexer_.take(',')) break;
    }
    lexer_.expect('}');
  }

  void take_array(const Declarator& declarator, std::string_view owner) {
    Array array{std::string(declarator.name), *declarator.type, {}, declarator.offset};
    if (names_.contains(array.name) && !owner.empty()) array.name = fmt::format("{}_{}", owner, array.name);
    if (!names_.insert(array.name).second) {
      throw lexer_.error(
          fmt::format("{} is defined twice; if #if chooses one, run the file through cc -E first", array.name));
    }
    if (std::ssize(names_) > kMaxCArrays) throw lexer_.error(fmt::format("over the limit of {} arrays", kMaxCArrays));
    const Shape& sizes = declarator.sizes;
    if (std::count(sizes.begin() + 1, sizes.end(), 0) > 0) {
      throw lexer_.error(fmt::format("an inner size of {} is unknown; run the file through cc -E first", array.name));
    }
    if (declarator.has_unknown_size) {
      found_.notes.push_back(fmt::format("another file defines the size of {}, so its values give it", array.name));
    }
    take_initializer(lexer_, constants_, sizes, array);
    // C fills the rest with zeros.
    const int64_t row = dense_strides(sizes)[0] * array.type.bytes;
    const int64_t bytes = std::max(sizes[0], (std::ssize(array.data) + row - 1) / row) * row;
    budget_ -= bytes;
    if (budget_ < 0) {
      throw lexer_.error(fmt::format("the arrays leave out more than the limit of {} bytes", kMaxUnstatedBytes));
    }
    array.data.resize(bytes);
    array.data.shrink_to_fit();
    found_.arrays.push_back(std::move(array));
  }

  Lexer lexer_;
  Constants constants_;
  int64_t budget_;  ///< The bytes that arrays may still take. A value of two characters gives up to eight.
  std::map<std::string_view, std::shared_ptr<const Record>> records_;
  std::set<std::string> names_;
  Found found_;
};

}  // namespace

Found read(std::string_view source) {
  if (source.find('\0') != std::string_view::npos) {
    throw UserError("this is no plain text; if it is C in UTF-16, save it as UTF-8");
  }
  return Reader(source).read();
}

}  // namespace itc::frontend::arrays
