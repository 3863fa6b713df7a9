#pragma once

// C's names of number types, and its constant expressions.

#include <map>
#include <optional>
#include <span>

#include "frontend/arrays/lexer.hpp"
#include "frontend/arrays/read.hpp"

namespace itc::frontend::arrays {

struct Number {
  __int128 integer = 0;
  double real = 0;
  bool is_real = false;
  bool is_bit_pattern = false;  ///< Written in hexadecimal or as a character, so 0xff may stand for an int8_t of -1.

  [[nodiscard]] double as_real() const { return is_real ? real : static_cast<double>(integer); }
};

/// An expression has a name that the file does not define.
struct UnknownName : UserError {
  explicit UnknownName(const UserError& error) : UserError(error) {}
};

class Constants {
 public:
  explicit Constants(Lexer& lexer) : lexer_(lexer) {}

  /// The type that a declaration's words name. Qualifiers and unknown words change nothing.
  [[nodiscard]] std::optional<ElementType> type_of(std::span<const std::string_view> words) const;
  void define(std::string_view name, ElementType type) { typedefs_[name] = type; }

  /// Takes an expression of arithmetic, shifts, bitwise operators and casts. Throws UserError.
  Number take_expression() { return take_operations(0, 0); }

 private:
  Number take_operations(int lowest_precedence, int depth);
  Number take_operand(int depth);
  Number take_bracket(int depth);

  Lexer& lexer_;
  std::map<std::string_view, ElementType> typedefs_;
};

/// The bytes of a string or character literal, given with its quotes.
[[nodiscard]] std::string unescaped(std::string_view literal);

}  // namespace itc::frontend::arrays
