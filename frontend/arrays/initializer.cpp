#include "frontend/arrays/initializer.hpp"

#include <cmath>
#include <cstring>

#include "frontend/files/limits.hpp"

namespace itc::frontend::arrays {
namespace {

template <class Element>
class Filler {
 public:
  Filler(Lexer& lexer, Constants& constants, const Shape& sizes, Array& array)
      : lexer_(lexer), constants_(constants), sizes_(sizes), strides_(dense_strides(sizes)), array_(array) {}

  void fill() {
    take_part(0, 0, sizes_[0] == 0 ? kMaxElements : element_count(sizes_));
    array_.data.resize(end_ * sizeof(Element));
  }

 private:
  /// A list in braces or a string, for the elements from `begin` to `end`, which make up one run of `axis`.
  void take_part(size_t axis, int64_t begin, int64_t end) {
    if (is_at_string()) return take_string(begin, end);
    lexer_.expect('{');
    for (int64_t next = begin; !lexer_.is_at('}');) {
      size_t inner = axis;
      if (lexer_.is_at('[')) next = begin + take_designators(inner);
      if (next >= end) throw too_many(end - begin);
      if (lexer_.is_at('{') || is_at_string()) {
        if (axis == sizes_.size()) throw lexer_.error(fmt::format("{} has more braces than axes", array_.name));
        while (next % strides_[inner] != 0) ++inner;
        const int64_t length =
            is_at_string() ? (inner + 1 == sizes_.size() ? end - next : sizes_.back()) : strides_[inner];
        take_part(inner + 1, next, next + length);
        next += length;
      } else {
        store(next++, constants_.take_expression());
      }
      if (!lexer_.take(',')) break;
    }
    if (axis == 0 && lexer_.unknown_directives() != directives_) {
      throw lexer_.error(
          fmt::format("the values of {} depend on #if or #include; run the file through cc -E first", array_.name));
    }
    lexer_.expect('}');
  }

  /// `[2][1] =` as a number of elements. Leaves `axis` at the last one named.
  int64_t take_designators(size_t& axis) {
    int64_t offset = 0;
    for (; lexer_.take('['); ++axis) {
      const Number index = constants_.take_expression();
      if (axis == sizes_.size() || index.is_real || index.integer < 0 || index.integer > kMaxElements) {
        throw lexer_.error(fmt::format("an index lies outside {}", array_.name));
      }
      offset += static_cast<int64_t>(index.integer) * strides_[axis];
      offset = std::min(offset, kMaxElements);
      lexer_.expect(']');
    }
    --axis;
    lexer_.expect('=');
    return offset;
  }

  [[nodiscard]] bool is_at_string() const { return sizeof(Element) == 1 && lexer_.peek().starts_with('"'); }

  void take_string(int64_t begin, int64_t end) {
    int64_t next = begin;
    while (is_at_string()) {
      for (const uint8_t letter : unescaped(lexer_.take())) {
        if (next >= end) throw too_many(end - begin);
        store(next++, {.integer = letter, .is_bit_pattern = true});
      }
    }
    if (next < end) store(next, {});
  }

  [[nodiscard]] UserError too_many(int64_t declared) const {
    return lexer_.error(fmt::format("{} has more values than the {} declared", array_.name, declared));
  }

  [[nodiscard]] Element element_of(const Number& number) const {
    if constexpr (std::is_integral_v<Element>) {
      constexpr __int128 kHalf = __int128{1} << (8 * sizeof(Element) - 1);
      const bool is_whole =
          !number.is_real || (std::abs(number.real) < 0x1p64 && number.real == std::trunc(number.real));
      const __int128 value = number.is_real && is_whole ? static_cast<__int128>(number.real) : number.integer;
      const bool may_fill_top_bit = std::is_unsigned_v<Element> || number.is_bit_pattern || array_.type.is_plain_char;
      if (is_whole && value >= -kHalf && value < (may_fill_top_bit ? 2 * kHalf : kHalf))
        return static_cast<Element>(value);
      throw lexer_.error(fmt::format("{} is no value of {} {}", number.as_real(), array_.type.name(), array_.name));
    } else {
      return static_cast<Element>(number.as_real());
    }
  }

  void store(int64_t position, const Number& number) {
    const Element element = element_of(number);
    skipped_ += std::max<int64_t>(position - end_, 0);
    if (skipped_ * sizeof(Element) > kMaxUnstatedBytes) {
      throw lexer_.error(fmt::format("{} leaves out more than the limit of {} bytes", array_.name, kMaxUnstatedBytes));
    }
    end_ = std::max(end_, position + 1);
    if (end_ * sizeof element > array_.data.size()) array_.data.resize((end_ + 1024) * sizeof element);
    std::memcpy(&array_.data[position * sizeof element], &element, sizeof element);
  }

  Lexer& lexer_;
  Constants& constants_;
  const Shape& sizes_;
  Shape strides_;
  Array& array_;
  int64_t directives_ = lexer_.unknown_directives();
  int64_t end_ = 0;
  int64_t skipped_ = 0;
};

}  // namespace

void take_initializer(Lexer& lexer, Constants& constants, const Shape& sizes, Array& array) {
  with_element_type(array.type,
                    [&]<class Element>(Element) { Filler<Element>(lexer, constants, sizes, array).fill(); });
}

}  // namespace itc::frontend::arrays
