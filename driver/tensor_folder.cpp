#include "driver/tensor_folder.hpp"

#include <fmt/compile.h>

#include <cstring>

#include "driver/sha256.hpp"
#include "driver/version.hpp"

namespace itc {
namespace {

constexpr const char* kManifest = "tensors.json";

std::string stem_for(std::string name) {
  name.resize(std::min<size_t>(name.size(), 200));
  std::ranges::replace_if(
      name, [](uint8_t letter) { return std::isalnum(letter) == 0 && letter != '.' && letter != '-'; }, '_');
  return name.empty() || name[0] == '.' || name[0] == '-' ? '_' + name : name;
}

/// A real is printed as the double that it equals, so that a reader of any precision gets it exactly.
template <class Element>
void write_csv(const std::filesystem::path& file, std::span<const std::byte> data) {
  using Printed = std::conditional_t<std::is_integral_v<Element>, decltype(+Element{}), double>;
  constexpr int kLongestElement = 32;
  std::ofstream stream(file, std::ios::binary);
  std::array<char, 1 << 16> text;
  char* end = text.data();
  for (size_t at = 0; at < data.size(); at += sizeof(Element)) {
    if (end > &text.back() - kLongestElement) stream.write(text.data(), std::exchange(end, text.data()) - text.data());
    Element element;
    std::memcpy(&element, &data[at], sizeof element);
    if (at > 0) *end++ = ',';
    end = fmt::format_to(end, FMT_COMPILE("{}"), static_cast<Printed>(element));
  }
  stream.write(text.data(), end - text.data()).put('\n');
  close_checked(stream, file);
}

}  // namespace

TensorFolder::TensorFolder(const std::filesystem::path& folder) : folder_(folder, kManifest) {}

void TensorFolder::add(const std::string& name, frontend::arrays::ElementType type, std::span<const std::byte> data,
                       const nlohmann::ordered_json& facts) {
  std::string stem = stem_for(name);
  while (!stems_.insert(stem).second) stem += fmt::format("_{}", stems_.size());
  write_file(folder_.staged(stem + ".dat"), {reinterpret_cast<const char*>(data.data()), data.size()});
  with_element_type(type, [&]<class Element>(Element) { write_csv<Element>(folder_.staged(stem + ".csv"), data); });
  tensors_.push_back(
      {{"name", name}, {"file", stem + ".dat"}, {"type", type.name()}, {"count", data.size() / type.bytes}});
  tensors_.back().update(facts);
}

void TensorFolder::commit() {
  std::vector<std::string> files = folder_.files();
  std::map<std::string, std::string> hashes;
  for (const std::string& file : files) hashes[file] = sha256_of(folder_.staged(file));
  files.emplace_back(kManifest);
  const nlohmann::ordered_json manifest{
      {"tool", "itc-quant " ITC_VERSION}, {"tensors", tensors_}, {"files", files}, {"sha256", nlohmann::json(hashes)}};
  write_file(folder_.staged(kManifest), manifest.dump(2, ' ', false, nlohmann::json::error_handler_t::replace));
  folder_.commit();
}

}  // namespace itc
