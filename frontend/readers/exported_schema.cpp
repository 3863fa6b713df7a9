#include "frontend/readers/exported_schema.hpp"

#include <ATen/ATen.h>

#include "frontend/files/file.hpp"
#include "frontend/files/limits.hpp"
#include "frontend/files/pickle.hpp"

namespace itc::frontend::exported {
namespace {

/// JSON has no infinity, so the file spells it as text.
double real(const Json& number) {
  return number.is_string() ? std::stod(number.get<std::string>()) : number.get<double>();
}

template <class Item, class Convert>
c10::IValue list_of(const Json& items, const Convert& convert) {
  c10::List<Item> list;
  for (const Json& item : items) list.push_back(convert(item));
  return list;
}

template <class Item>
c10::IValue list_of(const Json& items) {
  return list_of<Item>(items, [](const Json& item) { return item.get<Item>(); });
}

/// The parser's own callback could do this, but takes a time that is quadratic in the length of a list.
void check_nesting(std::string_view json) {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (!in_string) depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
    if (depth > kMaxNesting) throw UserError("its graph is nested deeper than the limit of {}", kMaxNesting);
  }
}

}  // namespace

Json parse(const Archive& archive, const std::string& name) {
  const std::string text = archive.text(name);
  check_nesting(text);
  return Json::parse(text);
}

std::pair<std::string_view, const Json&> field_of(const Json& tagged) {
  if (!tagged.is_object() || tagged.size() != 1) throw DamagedFile("its graph has a malformed argument");
  return {tagged.begin().key(), tagged.front()};
}

at::ScalarType scalar_type(const Json& code) {
  static const std::map<int64_t, at::ScalarType> types = {
      {1, at::kByte},      {2, at::kChar},    {3, at::kShort},         {4, at::kInt},           {5, at::kLong},
      {6, at::kHalf},      {7, at::kFloat},   {8, at::kDouble},        {10, at::kComplexFloat}, {12, at::kBool},
      {13, at::kBFloat16}, {28, at::kUInt16}, {11, at::kComplexDouble}};
  const auto found = types.find(code.get<int64_t>());
  if (found == types.end()) throw UserError("it has complex or 8-bit float tensors; export the model in float32");
  return found->second;
}

Shape sizes_of(const Json& list) {
  Shape sizes;
  for (const Json& size : list) {
    const auto [tag, content] = field_of(size);
    const Json& known = tag == "as_int" ? size : content.at("hint");
    sizes.push_back(known.is_null() ? 1 : known.at("as_int").get<int64_t>());
  }
  return sizes;
}

c10::IValue literal(std::string_view tag, const Json& content) {
  if (tag == "as_none") return {};
  if (tag == "as_memory_format") {
    using enum at::MemoryFormat;
    return std::array{Contiguous, Contiguous, ChannelsLast, ChannelsLast3d, Preserve}.at(content.get<size_t>());
  }
  if (tag == "as_int") return content.get<int64_t>();
  if (tag == "as_ints") return list_of<int64_t>(content);
  if (tag == "as_float") return real(content);
  if (tag == "as_floats") return list_of<double>(content, real);
  if (tag == "as_bool") return content.get<bool>();
  if (tag == "as_bools") return list_of<bool>(content);
  if (tag == "as_string") return content.get<std::string>();
  if (tag == "as_strings") return list_of<std::string>(content);
  if (tag == "as_scalar_type") return scalar_type(content);
  if (tag == "as_layout") return at::kStrided;
  if (tag == "as_device") return at::Device(at::kCPU);
  throw UserError("an operator takes an argument of the kind {:?}, which is not supported", tag);
}

std::map<std::string, at::Tensor> load_tensors(const Archive& archive, const std::string& model) {
  std::map<std::string, at::Tensor> tensors;
  std::map<std::string, at::Tensor> storages;
  for (const char* kind : {"weights", "constants"}) {
    const Json payloads = parse(archive, fmt::format("data/{0}/{1}_{0}_config.json", kind, model));
    for (const auto& [name, payload] : payloads.at("config").items()) {
      if (payload.at("use_pickle").get<bool>()) {
        throw UserError("{:?} is a tensor subclass or a custom object; export the model with plain float tensors",
                        name);
      }
      const std::string entry = fmt::format("data/{}/{}", kind, payload.at("path_name").get<std::string>());
      at::Tensor& storage = storages[entry];
      if (!storage.defined()) storage = read_storage(archive, entry);
      const Json& meta = payload.at("tensor_meta");
      tensors[name] = view_storage(storage, scalar_type(meta.at("dtype")), sizes_of(meta.at("sizes")),
                                   sizes_of(meta.at("strides")), meta.at("storage_offset").at("as_int").get<int64_t>());
    }
  }
  return tensors;
}

Scope scope_of(const Json& node, const std::set<std::string, std::less<>>& paths) {
  // "key,path,class;key,path,class", where keys and paths may hold commas and semicolons of their own.
  const std::string stack = node.at("metadata").value("nn_module_stack", "");
  const size_t last_comma = stack.rfind(',');
  if (last_comma == std::string::npos) return {};
  Scope scope{.type = stack.substr(std::max(stack.rfind('.') + 1, last_comma + 1))};
  const std::string_view front(stack.data(), last_comma);
  scope.path = front.substr(front.rfind(',') + 1);
  for (size_t comma = front.find(','); comma != std::string::npos; comma = front.find(',', comma + 1)) {
    if (!paths.contains(front.substr(comma + 1))) continue;
    scope.path = front.substr(comma + 1);
    break;
  }
  // A module's second call has another key.
  scope.call = static_cast<int64_t>(std::hash<std::string>()(stack));
  return scope;
}

}  // namespace itc::frontend::exported
