#include "driver/text.hpp"

#include <c10/util/StringUtil.h>

#include <algorithm>
#include <cctype>

namespace itc {
namespace {

/// Counts letters that are added, dropped, changed or swapped with a neighbour, whatever their case.
size_t slips_between(std::string_view a, std::string_view b) {
  const auto same = [&](size_t i, size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i - 1])) == std::tolower(static_cast<unsigned char>(b[j - 1]));
  };
  std::vector slips(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& least = slips[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      least = std::min({slips[i - 1][j] + 1, slips[i][j - 1] + 1, slips[i - 1][j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) least = std::min(least, slips[i - 2][j - 2] + 1);
    }
  }
  return slips.back().back();
}

}  // namespace

std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text;
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-+=.,/:@%").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string word(text);
  c10::ReplaceAll(word, "'", R"('\'')");
  return "'" + word + "'";
}

std::string suggestion(std::string_view typed, const std::vector<std::string>& names) {
  constexpr size_t kLongest = 200;
  constexpr size_t kShortestStart = 4;
  if (typed.size() > kLongest) return "";
  size_t least = std::clamp<size_t>(typed.size() / 3, 1, 3) + 1;
  std::string best;
  for (const std::string& name : names) {
    // A name cut short or spelled out, such as --calibration, counts as two slips.
    const bool starts_alike =
        std::min(typed.size(), name.size()) >= kShortestStart && (name.starts_with(typed) || typed.starts_with(name));
    const size_t slips = std::min(slips_between(typed, name), starts_alike ? 2 : kLongest);
    if (slips < least || (starts_alike && best.empty())) std::tie(least, best) = std::pair(slips, name);
  }
  return best.empty() ? "" : "; did you mean " + best + "?";
}

}  // namespace itc
