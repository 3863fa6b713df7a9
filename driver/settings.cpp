#include "driver/settings.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "driver/text.hpp"
#include "export/c/emit.hpp"
#include "ir/error.hpp"

namespace itc {
namespace {

void check_width(int bits) {
  if (bits < 2 || bits > 16) throw UserError("a width of {} bits is asked for; widths go from 2 to 16", bits);
}

/// A file's name has at most 255 bytes, and the longest ending takes 14.
constexpr size_t kLongestName = 240;

}  // namespace

Settings with_defaults(Settings settings) {
  const quant::Options& options = settings.quantization;
  check_width(options.weight_bits);
  check_width(options.act_bits);
  for (const LayerRule& rule : settings.layer_rules) check_width(rule.bits);

  if (settings.name.empty()) settings.name = settings.model.stem();
  const std::string& name = settings.name;
  if (name.find_first_of("/\"\\") != std::string::npos || name != printable(name) || name.size() > kLongestName) {
    throw UserError("the name {} cannot be that of a C header; choose another with --name", printable(name));
  }
  if (settings.folder.empty()) settings.folder = name + ".quant";
  if (settings.target == "host") settings.target = c::host_target();
  if (const std::vector<std::string_view> known = c::target_names(); std::ranges::count(known, settings.target) == 0) {
    throw UserError("there is no target {}; --target takes host, {}", settings.target, fmt::join(known, ", "));
  }
  if (!settings.min_sqnr) {
    int least = std::min(options.weight_bits, options.act_bits);
    for (const LayerRule& rule : settings.layer_rules) least = std::min(least, rule.bits);
    settings.min_sqnr = least < 8 ? 3 : 10;
  }
  return settings;
}

}  // namespace itc
