#include "frontend/arrays/lexer.hpp"

#include <algorithm>

#include "frontend/files/limits.hpp"

namespace itc::frontend::arrays {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

std::string_view after(std::string_view text, size_t count) { return text.substr(std::min(count, text.size())); }

std::string_view take_word(std::string_view& text) {
  text = after(text, text.find_first_not_of(" \t#"));
  const auto end =
      std::ranges::find_if(text, [](uint8_t letter) { return std::isalnum(letter) == 0 && letter != '_'; });
  const std::string_view word(text.begin(), end);
  text.remove_prefix(word.size());
  return word;
}

}  // namespace

Lexer::Lexer(std::string_view source)
    : source_(source), rest_(source.starts_with("\ufeff") ? source.substr(3) : source) {
  advance();
}

UserError Lexer::error(std::string_view cause) const {
  const std::string_view before(source_.data(), (expansions_.empty() ? rest_ : expansions_[0].rest).data());
  return UserError("line {}: {}", 1 + std::max(std::ranges::count(before, '\n'), std::ranges::count(before, '\r')),
                   cause);
}

void Lexer::expect(char mark) {
  if (take(mark)) return;
  throw error(token_.empty() ? fmt::format("the file ends before a {:?}; is it truncated?", mark)
                             : fmt::format("expected {:?}, and found {:?}", mark, token_.substr(0, 80)));
}

void Lexer::skip() {
  int64_t depth = 0;
  do {
    if (token_.empty()) throw error("the file ends inside a declaration or a bracket; is it truncated?");
    depth += (is_at('(') || is_at('[') || is_at('{')) - (is_at(')') || is_at(']') || is_at('}'));
    advance();
  } while (depth > 0);
}

void Lexer::skip_comment() {
  const size_t end = rest_.find("*/", 2);
  if (end == kNowhere) throw error("a comment is never closed");
  rest_.remove_prefix(end + 2);
}

/// The rest of the line, with its continuations and the comments that start in it.
std::string_view Lexer::take_line() {
  const char* start = rest_.data();
  bool is_comment = false;
  bool is_string = false;
  while (!rest_.empty() && rest_[0] != '\n' && rest_[0] != '\r') {
    is_string ^= rest_[0] == '"';
    is_comment = is_comment || (!is_string && rest_.starts_with("//"));
    if (!is_comment && !is_string && rest_.starts_with("/*")) {
      skip_comment();
    } else {
      rest_ = after(rest_, rest_.starts_with("\\\r\n") ? 3 : rest_[0] == '\\' ? 2 : 1);
    }
  }
  return {start, rest_.data()};
}

/// Goes to the next #elif, #else or #endif of the current condition.
void Lexer::skip_branch() {
  for (int64_t depth = 0; !(rest_ = after(rest_, rest_.find_first_not_of(" \t\r\n"))).empty(); take_line()) {
    if (rest_[0] != '#') continue;
    std::string_view line = rest_;
    const std::string_view word = take_word(line);
    if (depth == 0 && (word == "endif" || word.starts_with("el"))) return;
    depth += word.starts_with("if") ? 1 : word == "endif" ? -1 : 0;
  }
}

void Lexer::read_directive() {
  std::string_view line = take_line();
  const std::string_view word = take_word(line);
  const std::string_view first = take_word(line);
  if (word.starts_with("if")) is_decided_.push_back(false);
  if (word == "define") {
    if (line.starts_with('(')) return;
    // With two meanings under different conditions, a macro has none that can be relied on.
    if (auto [macro, is_new] = macros_.emplace(first, line); !is_new && macro->second != line) macro->second = first;
  } else if (word == "undef") {
    macros_.erase(first);
  } else if (word == "endif" && !is_decided_.empty()) {
    is_decided_.pop_back();
  } else if ((word.starts_with("if") || word.starts_with("el")) && !is_decided_.empty()) {
    const size_t more = line.find_first_not_of(" \t");
    const bool is_plain = more == kNowhere || line[more] == '/';
    if (is_decided_.back() || (is_plain && first == "0")) return skip_branch();
    is_decided_.back() = is_plain && first == "1";
    unknown_directives_ += !is_decided_.back() && word != "else";
  } else if (word == "include" || word == "embed") {
    ++unknown_directives_;
  }
}

void Lexer::skip_blanks() {
  while (!rest_.empty() || !expansions_.empty()) {
    if (rest_.empty()) {
      rest_ = expansions_.back().rest;
      expansions_.pop_back();
    } else if (const char letter = rest_[0]; letter == ' ' || (letter >= '\t' && letter <= '\r') || letter == '\\') {
      rest_.remove_prefix(1);
    } else if (letter == '/' && rest_.starts_with("/*")) {
      skip_comment();
    } else if (letter == '/' && rest_.starts_with("//")) {
      take_line();
    } else if (letter == '#' && expansions_.empty()) {
      read_directive();
    } else {
      return;
    }
  }
}

size_t Lexer::token_length() const {
  const char first = rest_[0];
  size_t length = 1;
  const bool is_number = is_digit(first) || (first == '.' && rest_.size() > 1 && is_digit(rest_[1]));
  if (is_number || starts_word(first)) {
    for (; length < rest_.size(); ++length) {
      const char letter = rest_[length];
      if (is_digit(letter) || starts_word(letter)) continue;
      const int before = rest_[length - 1] | 32;
      if (!is_number || (letter != '.' && ((letter != '+' && letter != '-') || (before != 'e' && before != 'p'))))
        break;
    }
  } else if (first == '"' || first == '\'') {
    while (length < rest_.size() && rest_[length] != first && rest_[length] != '\n')
      length += rest_[length] == '\\' ? 2 : 1;
    if (length >= rest_.size() || rest_[length] != first) throw error("a quote is never closed");
    ++length;
  } else if ((first == '<' || first == '>') && rest_.size() > 1 && rest_[1] == first) {
    length = 2;
  }
  return length;
}

bool Lexer::expand(std::string_view word) {
  const auto macro = macros_.find(word);
  if (macro == macros_.end() || std::ranges::count(expansions_, word, &Expansion::name) > 0) return false;
  expanded_bytes_ += std::ssize(macro->second) + std::ssize(expansions_);
  if (std::ssize(expansions_) == kMaxNesting || expanded_bytes_ > kMaxItems + 16 * std::ssize(source_)) {
    throw error("its macros expand beyond the limit");
  }
  expansions_.push_back({word, std::exchange(rest_, macro->second)});
  return true;
}

void Lexer::advance() {
  do {
    skip_blanks();
    token_ = rest_.substr(0, rest_.empty() ? 0 : token_length());
    rest_.remove_prefix(token_.size());
  } while (is_at_word() && expand(token_));
}

}  // namespace itc::frontend::arrays
