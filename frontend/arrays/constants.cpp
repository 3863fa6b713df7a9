#include "frontend/arrays/constants.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "frontend/files/limits.hpp"

namespace itc::frontend::arrays {
namespace {

using Kind = ElementType::Kind;

/// Wide enough for every C integer, and narrow enough that no one operation overflows.
constexpr __int128 kBeyondIntegers = __int128{1} << 64;

Number real(double value) { return {.real = value, .is_real = true}; }

const std::map<std::string, ElementType, std::less<>>& standard_types() {
  static const auto types = [] {
    std::map<std::string, ElementType, std::less<>> all{{"bool", {Kind::Unsigned, 1}},   {"_Bool", {Kind::Unsigned, 1}},
                                                        {"size_t", {Kind::Unsigned, 8}}, {"half", {Kind::Real, 2}},
                                                        {"_Float16", {Kind::Real, 2}},   {"__fp16", {Kind::Real, 2}},
                                                        {"float", {Kind::Real, 4}},      {"double", {Kind::Real, 8}}};
    for (const int bytes : {1, 2, 4, 8}) {
      all[fmt::format("int{}_t", 8 * bytes)] = all[fmt::format("q{}_t", 8 * bytes - 1)] = {Kind::Signed, bytes};
      all[fmt::format("uint{}_t", 8 * bytes)] = {Kind::Unsigned, bytes};
      if (bytes > 1) all[fmt::format("float{}_t", 8 * bytes)] = {Kind::Real, bytes};
    }
    return all;
  }();
  return types;
}

std::optional<Number> named_constant(std::string_view name) {
  static const auto constants = [] {
    std::map<std::string, Number, std::less<>> all{{"INFINITY", real(INFINITY)},
                                                   {"HUGE_VAL", real(INFINITY)},
                                                   {"HUGE_VALF", real(INFINITY)},
                                                   {"NAN", real(NAN)},
                                                   {"true", {1}},
                                                   {"false", {0}}};
    all["FLT_MAX"] = real(std::numeric_limits<float>::max());
    for (const int bits : {8, 16, 32, 64}) {
      const __int128 half = __int128{1} << (bits - 1);
      all[fmt::format("INT{}_MIN", bits)] = {-half};
      all[fmt::format("INT{}_MAX", bits)] = {half - 1};
      all[fmt::format("UINT{}_MAX", bits)] = {2 * half - 1};
    }
    return all;
  }();
  const auto found = constants.find(name);
  return found == constants.end() ? std::nullopt : std::optional(found->second);
}

template <class Real>
std::optional<Number> real_literal(std::string_view digits, bool is_hex) {
  Real value = 0;
  const char* last = digits.data() + digits.size();
  const auto [end, error] =
      std::from_chars(digits.data(), last, value, is_hex ? std::chars_format::hex : std::chars_format::general);
  if (error == std::errc::result_out_of_range) value = digits.find('-') == std::string_view::npos ? INFINITY : 0;
  return end == last && error != std::errc::invalid_argument ? std::optional(real(value)) : std::nullopt;
}

std::optional<Number> literal(std::string_view text) {
  const int prefix = text.size() > 2 && text[0] == '0' ? text[1] | 32 : 0;
  const int base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : text[0] == '0' ? 8 : 10;
  if (base == 16 || base == 2) text.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  const auto is_suffix = [](char letter) { return (letter | 32) == 'u' || (letter | 32) == 'l'; };
  if (std::all_of(end, text.data() + text.size(), is_suffix)) {
    return error == std::errc() ? std::optional(Number{.integer = value, .is_bit_pattern = base != 10}) : std::nullopt;
  }
  if (base == 2 || std::ranges::none_of(text, [](char letter) {
        return letter == '.' || (letter | 32) == 'e' || (letter | 32) == 'p';
      })) {
    return std::nullopt;
  }
  const int suffix = text.back() | 32;
  if (suffix == 'f' || suffix == 'l') text.remove_suffix(1);
  return suffix == 'f' ? real_literal<float>(text, base == 16) : real_literal<double>(text, base == 16);
}

int precedence_of(std::string_view token) {
  switch (token.empty() ? 0 : token[0]) {
    case '|': return 1;
    case '^': return 2;
    case '&': return 3;
    case '<':
    case '>': return token.size() == 2 ? 4 : 0;
    case '+':
    case '-': return 5;
    case '*':
    case '/':
    case '%': return 6;
    default: return 0;
  }
}

template <class Value>
std::optional<Value> arithmetic(char operation, Value a, Value b) {
  switch (operation) {
    case '+': return a + b;
    case '-': return a - b;
    case '*': return a * b;
    case '/': return a / b;
    default: return std::nullopt;
  }
}

std::optional<Number> apply(char operation, const Number& left, const Number& right) {
  if (left.is_real || right.is_real) {
    const std::optional<double> result = arithmetic(operation, left.as_real(), right.as_real());
    return result ? std::optional(real(*result)) : std::nullopt;
  }
  const __int128 a = left.integer;
  const __int128 b = right.integer;
  const bool is_shift = operation == '<' || operation == '>';
  if (((operation == '/' || operation == '%') && b == 0) || (is_shift && (b < 0 || b > 63)) ||
      (operation == '*' && std::abs(left.as_real() * right.as_real()) > 0x1p65)) {
    return std::nullopt;
  }
  const __int128 result = operation == '%'   ? a % b
                          : operation == '<' ? a << b
                          : operation == '>' ? a >> b
                          : operation == '&' ? a & b
                          : operation == '|' ? a | b
                          : operation == '^' ? a ^ b
                                             : *arithmetic(operation, a, b);
  if (result >= kBeyondIntegers || result <= -kBeyondIntegers) return std::nullopt;
  return Number{.integer = result, .is_bit_pattern = left.is_bit_pattern || right.is_bit_pattern};
}

}  // namespace

std::string ElementType::name() const {
  if (kind == Kind::Real) return bytes == 2 ? "_Float16" : bytes == 4 ? "float" : "double";
  return fmt::format("{}int{}_t", kind == Kind::Unsigned ? "u" : "", 8 * bytes);
}

std::optional<ElementType> Constants::type_of(std::span<const std::string_view> words) const {
  const auto has = [&](std::string_view word) { return std::ranges::find(words, word) != words.end(); };
  if (has("long") && has("double")) return std::nullopt;
  for (const std::string_view word : words) {
    if (const auto own = typedefs_.find(word); own != typedefs_.end()) return own->second;
    if (const auto known = standard_types().find(word); known != standard_types().end()) return known->second;
  }
  const int bytes = has("char")                                      ? 1
                    : has("short")                                   ? 2
                    : has("long")                                    ? 8
                    : has("int") || has("signed") || has("unsigned") ? 4
                                                                     : 0;
  if (bytes == 0) return std::nullopt;
  return ElementType{has("unsigned") ? Kind::Unsigned : Kind::Signed, bytes, has("char") && !has("signed")};
}

Number Constants::take_operations(int lowest_precedence, int depth) {
  Number left = take_operand(depth);
  for (int precedence = 0; (precedence = precedence_of(lexer_.peek())) > lowest_precedence;) {
    const char operation = lexer_.take()[0];
    const std::optional<Number> result = apply(operation, left, take_operations(precedence, depth + 1));
    if (!result) throw lexer_.error("an expression overflows, or has no value");
    left = *result;
  }
  return left;
}

Number Constants::take_operand(int depth) {
  if (depth > kMaxNesting) throw lexer_.error(fmt::format("an expression is nested deeper than {}", kMaxNesting));
  const std::string_view token = lexer_.peek();
  if (lexer_.take('+')) return take_operand(depth + 1);
  if (lexer_.take('(')) return take_bracket(depth + 1);
  if (lexer_.take('-')) {
    const Number number = take_operand(depth + 1);
    return {-number.integer, -number.real, number.is_real};
  }
  if (token.empty()) throw lexer_.error("the file ends inside an initializer; is it truncated?");
  std::optional<Number> number;
  if (lexer_.is_at_word()) {
    number = named_constant(token);
    if (!number)
      throw UnknownName(
          lexer_.error(fmt::format("{:?} is unknown; run the file through cc -E first", token.substr(0, 80))));
  } else if (token[0] == '\'') {
    if (const std::string letter = unescaped(token); letter.size() == 1)
      number = {static_cast<uint8_t>(letter[0]), 0, false, true};
  } else {
    number = literal(token);
  }
  if (!number) throw lexer_.error(fmt::format("{:?} is no number", token.substr(0, 80)));
  lexer_.take();
  return *number;
}

/// What follows an opening bracket: an expression, or a cast and its operand.
Number Constants::take_bracket(int depth) {
  std::vector<std::string_view> words{lexer_.peek()};
  if (!type_of(words)) {
    const Number number = take_operations(0, depth);
    lexer_.expect(')');
    return number;
  }
  while (lexer_.is_at_word()) words.push_back(lexer_.take());
  lexer_.expect(')');
  const std::optional<ElementType> type = type_of(words);
  const Number number = take_operand(depth);
  if (!type || (type->kind != Kind::Real && !(std::abs(number.as_real()) <= 0x1p64)))
    throw lexer_.error("a cast has no value");
  return with_element_type(*type, [&]<class Element>(Element) {
    if constexpr (std::is_integral_v<Element>) {
      return Number{static_cast<Element>(number.is_real ? static_cast<__int128>(number.real) : number.integer)};
    } else {
      return real(static_cast<Element>(number.as_real()));
    }
  });
}

std::string unescaped(std::string_view literal) {
  constexpr std::string_view kNames = "abtnvfr";
  std::string bytes;
  for (size_t at = 1; at + 1 < literal.size();) {
    if (literal[at++] != '\\') {
      bytes += literal[at - 1];
      continue;
    }
    const bool is_hex = literal[at] == 'x';
    const char* first = &literal[at] + (is_hex ? 1 : 0);
    const char* last = is_hex ? &literal.back() : &literal[std::min(at + 3, literal.size() - 1)];
    unsigned code = 0;
    if (const char* end = std::from_chars(first, last, code, is_hex ? 16 : 8).ptr; end > first) {
      bytes += static_cast<char>(code);
      at = end - literal.data();
    } else if (const char letter = literal[at++]; letter == '\r' || letter == '\n') {
      at += literal.substr(at - 1).starts_with("\r\n") ? 1 : 0;
    } else {
      bytes += kNames.find(letter) == std::string_view::npos ? letter : static_cast<char>('\a' + kNames.find(letter));
    }
  }
  return bytes;
}

}  // namespace itc::frontend::arrays
