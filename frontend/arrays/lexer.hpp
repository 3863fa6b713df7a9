#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ir/error.hpp"

namespace itc::frontend::arrays {

/// The tokens of C source, as views into it. An empty one is the end. Of the preprocessor it knows macros without
/// parameters, `#if 0` and `#if 1`; of other conditions it gives every branch.
class Lexer {
 public:
  explicit Lexer(std::string_view source);

  [[nodiscard]] std::string_view peek() const { return token_; }
  [[nodiscard]] bool is_at(char mark) const { return token_.size() == 1 && token_[0] == mark; }
  [[nodiscard]] bool is_at_word() const { return !token_.empty() && starts_word(token_[0]); }

  std::string_view take() {
    const std::string_view taken = token_;
    advance();
    return taken;
  }

  bool take(char mark) {
    const bool is_there = is_at(mark);
    if (is_there) advance();
    return is_there;
  }

  void expect(char mark);

  /// Takes a token or, if it opens a bracket, all up to the bracket's end.
  void skip();

  /// How many directives have been passed over that may change what the compiler sees.
  [[nodiscard]] int64_t unknown_directives() const { return unknown_directives_; }

  /// An error with the current line.
  [[nodiscard]] UserError error(std::string_view cause) const;

 private:
  static bool starts_word(char letter) { return letter == '_' || static_cast<uint8_t>((letter | 32) - 'a') < 26; }

  void advance();
  void skip_blanks();
  void skip_comment();
  std::string_view take_line();
  void read_directive();
  void skip_branch();
  [[nodiscard]] size_t token_length() const;
  bool expand(std::string_view word);

  struct Expansion {
    std::string_view name;
    std::string_view rest;  ///< What follows the macro's name.
  };

  std::string_view source_;
  std::string_view rest_;
  std::string_view token_;
  std::map<std::string_view, std::string_view> macros_;
  std::vector<Expansion> expansions_;
  std::vector<bool> is_decided_;  ///< For each open condition, whether a branch is known to be the one.
  int64_t expanded_bytes_ = 0;
  int64_t unknown_directives_ = 0;
};

}  // namespace itc::frontend::arrays
