#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace itc::c {

/// The text of a kernel or template that was embedded at build time, by its path in the project.
[[nodiscard]] std::string_view embedded_file(std::string_view path);

using Substitutions = std::initializer_list<std::pair<std::string_view, std::string>>;

/// Replaces each `@key@` of export/c/templates/NAME.in.
[[nodiscard]] std::string fill_template(std::string_view name, Substitutions values);

[[nodiscard]] std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// Appends the bytes as a C string literal of several lines.
void append_literal(std::string& text, std::span<const std::byte> bytes);

/// A user's text with only such characters as mean nothing in a C comment or string.
[[nodiscard]] std::string harmless(std::string_view text);

/// Indents every line by two spaces, and drops empty ones.
[[nodiscard]] std::string indented(std::string_view lines);

}  // namespace itc::c
