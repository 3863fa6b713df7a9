#include "export/c/unit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "export/c/text.hpp"
#include "export/c/whole_numbers.hpp"

namespace itc::c {

void Unit::include(std::string_view path, int64_t code_bytes) {
  if (!included_.emplace(path).second) return;
  constexpr std::string_view kInclude = "#include \"";
  std::string own;
  for (const auto part : std::views::split(embedded_file(path), '\n')) {
    const std::string_view line(part.begin(), part.end());
    if (line.starts_with(kInclude)) {
      const std::string_view name = line.substr(kInclude.size(), line.rfind('"') - kInclude.size());
      const std::string_view folder = name.starts_with("kernels/") ? "" : path.substr(0, path.rfind('/') + 1);
      include(fmt::format("{}{}", folder, name));
    } else if (line != "#pragma once") {
      own.append(line).push_back('\n');
    }
  }
  flash_bytes_ += code_bytes;
  sources_ += own;
}

std::string Unit::constant(lir::Bytes bytes) {
  const size_t hash = std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
  const auto [first, last] = constants_by_hash_.equal_range(hash);
  auto found = std::find_if(first, last, [&](const auto& entry) { return constants_[entry.second] == bytes; });
  if (found == last) {
    flash_bytes_ += round_up(std::ssize(bytes) + 1, alignment_);
    found = constants_by_hash_.emplace(hash, constants_.size());
    constants_.push_back(std::move(bytes));
  }
  return fmt::format("(const void *)&itc_data{}", found->second);
}

std::string Unit::define(std::string_view stem, std::string text, int64_t bytes) {
  const auto [entry, is_new] =
      names_by_text_.emplace(std::move(text), fmt::format("itc_{}{}", stem, names_by_text_.size()));
  if (is_new) append(replace_all(entry->first, "$name", entry->second), bytes);
  return entry->second;
}

void Unit::append(std::string_view text, int64_t bytes) {
  definitions_.append(text).push_back('\n');
  flash_bytes_ += bytes;
}

std::string Unit::text() const {
  std::string text = sources_;
  for (size_t i = 0; i < constants_.size(); ++i) {
    text += fmt::format("static const ITC_BYTES({}) itc_data{} ITC_ALIGNED({}) = {{\n", constants_[i].size() + 1, i,
                        alignment_);
    append_literal(text, constants_[i]);
    text += "};\n";
  }
  return text.append("\n").append(definitions_);
}

}  // namespace itc::c
