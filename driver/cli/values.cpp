#include "driver/cli/values.hpp"

#include <cmath>
#include <regex>

#include "ir/error.hpp"

namespace itc::cli {

Shape parse_shape(const std::string& text) {
  const std::regex size(R"([1-9]\d{0,8})");
  if (text.size() > 200 ||
      !std::regex_match(text, std::regex(R"([(\[]?\s*[1-9]\d{0,8}((\s*[,xX]\s*|\s+)[1-9]\d{0,8})*,?\s*[)\]]?)"))) {
    throw UserError("--input-shape {}: expected positive sizes with the batch first, such as 1,3,32,32", text);
  }
  Shape shape;
  for (auto match = std::sregex_iterator(text.begin(), text.end(), size); match != std::sregex_iterator(); ++match) {
    shape.push_back(std::stoll(match->str()));
  }
  return shape;
}

InputRange parse_range(const std::string& text) {
  const std::string number = R"(([-+]?(?:\d{1,30}(?:\.\d{1,30})?|\.\d{1,30})(?:[eE][-+]?\d{1,2})?))";
  std::smatch parts;
  if (std::regex_match(
          text, parts,
          std::regex(R"([(\[]?\s?)" + number + R"((?:\s?(?:,|:|\.\.)\s?|\s))" + number + R"(\s?[)\]]?)"))) {
    const InputRange range{std::stod(parts[1]), std::stod(parts[2])};
    if (range.low < range.high) return range;
  }
  throw UserError("--input-range {}: expected the lowest and the highest value, such as 0,255 or -1,1", text);
}

int64_t parse_size(const std::string& option, const std::string& text) {
  std::smatch parts;
  if (!std::regex_match(text, parts,
                        std::regex(R"((\d{1,9}(?:\.\d{1,6})?) ?(?:(k)|(m)|(g))?(?:i?b)?)", std::regex::icase))) {
    throw UserError("{} {}: expected bytes, such as 65536, 64k or 1.5M", option, text);
  }
  return std::llround(std::ldexp(std::stod(parts[1]), parts[2].matched   ? 10
                                                      : parts[3].matched ? 20
                                                      : parts[4].matched ? 30
                                                                         : 0));
}

LayerRule parse_layer_rule(const std::string& text) {
  const size_t sign = text.rfind('=');
  const std::string bits = sign == std::string::npos ? "" : text.substr(sign + 1);
  if (sign == 0 || !std::regex_match(bits, std::regex("[2-9]|1[0-6]"))) {
    throw UserError("{}: expected a pattern of layer names and 2 to 16 bits, such as 'features.*=4'", text);
  }
  return {text.substr(0, sign), std::stoi(bits)};
}

}  // namespace itc::cli
