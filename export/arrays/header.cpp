#include "export/arrays/header.hpp"

#include <ATen/ATen.h>
#include <fmt/compile.h>
#include <fmt/ostream.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "ir/error.hpp"

namespace itc::arrays {
namespace {

std::string first_free(const std::string& wish, std::map<std::string, int>& uses) {
  std::string name = wish;
  while (!uses.emplace(name, 1).second) name = fmt::format("{}_{}", wish, ++uses[wish]);
  return name;
}

template <class Element>
void write_elements(std::ostream& stream, const at::Tensor& dense) {
  constexpr int64_t kPerLine = sizeof(Element) <= 2 ? 16 : 8;
  constexpr int64_t kLongestElement = 24;
  const Element* elements = dense.const_data_ptr<Element>();
  const int64_t count = dense.numel();
  std::array<char, kPerLine * kLongestElement> line{};
  for (int64_t first = 0; first < count; first += kPerLine) {
    char* end = line.data();
    if (count > kPerLine) end = fmt::format_to(end, FMT_COMPILE("\n "));
    for (int64_t i = first; i < std::min(first + kPerLine, count); ++i) {
      if constexpr (std::is_floating_point_v<Element>) {
        // C has no decimal infinity, and nine digits identify any float.
        constexpr float kLargest = std::numeric_limits<float>::max();
        end = fmt::format_to(end, " {:.9g}", std::clamp(elements[i], -kLargest, kLargest));
      } else {
        end = fmt::format_to(end, FMT_COMPILE(" {}"), int64_t{elements[i]});
      }
      if (i + 1 < count) *end++ = ',';
    }
    stream.write(line.data(), end - line.data());
  }
  stream << (count > kPerLine ? '\n' : ' ');
}

}  // namespace

Header::Header(std::string_view prefix, std::filesystem::path file)
    : prefix_(prefix), file_(std::move(file)), stream_(file_, std::ios::binary) {
  fmt::print(stream_,
             "/* Written by itc-quant. This header defines its arrays, so include it in one source file.\n"
             " * real = scale * (integer - zero_point). Weights are in PyTorch's axis order, with a zero point of 0.\n"
             " * A convolution or linear layer computes, with an arithmetic shift:\n"
             " *   sum = bias[c] + sum(weight * (x - input_zero_point))\n"
             " *   y = ((sum * multiplier[c] + ((1 << shift) >> 1)) >> shift) + output_zero_point\n"
             " * and limits y to output_range. */\n"
             "#ifndef {0}_ARRAYS_H\n#define {0}_ARRAYS_H\n\n#include <stdint.h>\n",
             prefix_);
}

std::string Header::claim(std::string_view layer) {
  std::string name(layer);
  std::ranges::replace_if(name, [](unsigned char letter) { return letter > 127 || std::isalnum(letter) == 0; }, '_');
  return first_free(name, claims_);
}

void Header::begin(const std::string& identifier, std::string_view description) {
  layer_ = identifier;
  fmt::print(stream_, "\n/* {}: {} */\n", identifier, description);
}

void Header::add(std::string_view role, const at::Tensor& values) {
  if (values.numel() == 0) return;
  const std::string type = values.is_floating_point() ? "float" : fmt::format("int{}_t", values.element_size() * 8);
  fmt::print(stream_, "const {} {}[] = {{", type, first_free(fmt::format("{}_{}_{}", prefix_, layer_, role), symbols_));
  const at::Tensor dense = values.contiguous();
  switch (dense.scalar_type()) {
    case at::kFloat: write_elements<float>(stream_, dense); break;
    case at::kChar: write_elements<int8_t>(stream_, dense); break;
    case at::kShort: write_elements<int16_t>(stream_, dense); break;
    case at::kInt: write_elements<int32_t>(stream_, dense); break;
    default: write_elements<int64_t>(stream_, dense);
  }
  stream_ << "};\n";
}

void Header::close() {
  stream_ << "\n#endif\n";
  stream_.close();
  if (!stream_) throw UserError("cannot write {}: check the folder's permissions and free space", file_.string());
}

}  // namespace itc::arrays
