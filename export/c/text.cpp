#include "export/c/text.hpp"

#include <algorithm>
#include <ranges>

#include "ir/error.hpp"

namespace itc::c {

std::string_view embedded_file(std::string_view path) {
  static constexpr std::pair<std::string_view, std::string_view> kFiles[] = {
#include "embedded_files.inc"
  };
  const auto* found = std::ranges::find(kFiles, path, [](const auto& file) { return file.first; });
  ensure(found != std::end(kFiles), "{} is not embedded", path);
  return found->second;
}

std::string fill_template(std::string_view name, Substitutions values) {
  std::string text;
  bool is_key = false;
  for (const auto part : std::views::split(embedded_file(fmt::format("export/c/templates/{}.in", name)), '@')) {
    const std::string_view piece(part.begin(), part.end());
    if (is_key) {
      const auto* found = std::ranges::find(values, piece, [](const auto& value) { return value.first; });
      ensure(found != values.end(), "no value for {} in the template {}", piece, name);
      text += found->second;
    } else {
      text += piece;
    }
    is_key = !is_key;
  }
  return text;
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string result;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

void append_literal(std::string& text, std::span<const std::byte> bytes) {
  constexpr size_t kBytesPerLine = 256;
  const auto is_digit = [](std::byte byte) { return byte >= std::byte{'0'} && byte <= std::byte{'9'}; };
  text += '"';
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (i % kBytesPerLine == 0 && i > 0) text += "\"\n\"";
    const int value = static_cast<int>(bytes[i]);
    // A question mark could start a trigraph.
    if (value >= ' ' && value <= '~' && value != '"' && value != '\\' && value != '?') {
      text += static_cast<char>(value);
      continue;
    }
    const bool all_digits = i + 1 < bytes.size() && is_digit(bytes[i + 1]);
    text += '\\';
    if (all_digits || value >= 64) text += static_cast<char>('0' + (value >> 6));
    if (all_digits || value >= 8) text += static_cast<char>('0' + ((value >> 3) & 7));
    text += static_cast<char>('0' + (value & 7));
  }
  text += '"';
}

std::string harmless(std::string_view text) {
  constexpr size_t kLongest = 200;
  std::string result(text.substr(0, kLongest));
  const auto is_risky = [](char c) {
    const bool alphanumeric = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    return !alphanumeric && std::string_view(" ._-:[]").find(c) == std::string_view::npos;
  };
  std::ranges::replace_if(result, is_risky, '_');
  return result;
}

std::string indented(std::string_view lines) {
  std::string text;
  for (const auto line : std::views::split(lines, '\n')) {
    if (!line.empty()) text.append("  ").append(line.begin(), line.end()).push_back('\n');
  }
  return text;
}

}  // namespace itc::c
