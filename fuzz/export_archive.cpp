#include "fuzz/export_archive.hpp"

#include <ATen/ATen.h>
#include <caffe2/serialize/inline_container.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "ir/overloaded.hpp"

namespace itc::fuzz {
namespace {

using Json = nlohmann::json;

Json tagged(const char* tag, Json value) { return Json::object({{tag, std::move(value)}}); }

int type_code(at::ScalarType type) { return static_cast<int>(type) + 1; }

std::string symbol(Ref ref) { return fmt::format("u{}", ref.id); }

Json unknown(Ref ref, std::string_view kind) {
  return tagged("as_expr", {{"expr_str", fmt::format("Symbol('{}', {}=True)", symbol(ref), kind)}, {"hint", nullptr}});
}

Json metadata(const Model& model, Ref ref) {
  const at::Tensor& tensor = model[ref].samples.front();
  const auto sizes = [](const Shape& numbers) {
    Json list = Json::array();
    for (const int64_t number : numbers) list.push_back(tagged("as_int", number));
    return list;
  };
  Json meta{{"dtype", type_code(tensor.scalar_type())},
            {"sizes", sizes(tensor.sizes().vec())},
            {"requires_grad", false},
            {"device", {{"type", "cpu"}, {"index", nullptr}}},
            {"strides", sizes(dense_strides(tensor.sizes()))},
            {"storage_offset", tagged("as_int", 0)},
            {"layout", 7}};
  if (model[ref].has_length) meta["sizes"][0] = unknown(ref, "integer");
  return meta;
}

Json named(const Model& model, Ref ref) { return tagged("name", name_of(model, ref)); }

Json encode(const Model& model, const Argument& argument) {
  return std::visit(
      Overloaded{[](Default) { return tagged("as_none", true); },
                 [&](Ref ref) {
                   if (model[ref].role != Value::Role::Number) return tagged("as_tensor", named(model, ref));
                   return tagged(model[ref].samples[0].is_floating_point() ? "as_sym_float" : "as_sym_int",
                                 tagged("as_name", name_of(model, ref)));
                 },
                 [&](const Refs& refs) {
                   Json list = Json::array();
                   for (const Ref ref : refs) list.push_back(named(model, ref));
                   return tagged("as_tensors", list);
                 },
                 [](bool flag) { return tagged("as_bool", flag); },
                 [](std::integral auto integer) { return tagged("as_int", integer); },
                 [](double real) {
                   return tagged("as_float", std::isinf(real) ? Json(real < 0 ? "-Infinity" : "Infinity") : Json(real));
                 },
                 [](const char* text) { return tagged("as_string", text); },
                 [](const Shape& integers) { return tagged("as_ints", integers); },
                 [](at::ScalarType type) { return tagged("as_scalar_type", type_code(type)); }},
      argument);
}

Json encode_each(const Model& model, const Refs& refs) {
  Json list = Json::array();
  for (const Ref ref : refs) list.push_back(encode(model, ref));
  return list;
}

Json encode(const Model& model, const Call& call) {
  const c10::FunctionSchema& schema = schema_of(call);
  Json inputs = Json::array();
  for (size_t position = 0; position < schema.arguments().size(); ++position) {
    const c10::Argument& parameter = schema.arguments()[position];
    const Argument argument = position < call.arguments.size() ? call.arguments[position] : Default{};
    if (std::holds_alternative<Default>(argument) && parameter.default_value()) continue;
    constexpr int kKeyword = 2;
    const bool follows_gap = inputs.size() < position;
    inputs.push_back({{"name", parameter.name()},
                      {"arg", encode(model, argument)},
                      {"kind", parameter.kwarg_only() || follows_gap ? kKeyword : 1}});
  }
  const bool returns_list = schema.returns().front().type()->kind() == c10::TypeKind::ListType;
  const bool has_overload = !schema.overload_name().empty();
  return {{"target", fmt::format("torch.ops.aten.{}{}", call.target, has_overload ? "" : ".default")},
          {"inputs", inputs},
          {"outputs", returns_list ? Json::array({encode(model, call.results)}) : encode_each(model, call.results)},
          {"metadata", Json::object()}};
}

/// PyTorch's description of a tuple with these members.
Json tuple_spec(const Json& members) {
  return {{"type", "builtins.tuple"}, {"context", "null"}, {"children_spec", members}};
}

Json call_signature(const Model& model, const Refs& inputs) {
  const Json leaf{{"type", nullptr}, {"context", nullptr}, {"children_spec", Json::array()}};
  const Json no_keywords{{"type", "builtins.dict"}, {"context", "[]"}, {"children_spec", Json::array()}};
  const Json arguments = tuple_spec(Json::array({tuple_spec(Json(inputs.size(), leaf)), no_keywords}));
  Json names = Json::array();
  for (const Ref ref : inputs) names.push_back(name_of(model, ref));
  return {{"inputs", Json::array()},
          {"outputs", Json::array()},
          {"in_spec", Json::array({1, arguments}).dump()},
          {"out_spec", Json::array({1, tuple_spec(Json(model.outputs.size(), leaf))}).dump()},
          {"forward_arg_names", names}};
}

Json program(const Model& model, const Refs& constants, const Refs& inputs) {
  Json graph{{"inputs", Json::array()},
             {"outputs", encode_each(model, model.outputs)},
             {"nodes", Json::array()},
             {"is_single_tensor_return", false}};
  for (const char* table :
       {"tensor_values", "sym_int_values", "sym_bool_values", "sym_float_values", "custom_obj_values"}) {
    graph[table] = Json::object();
  }
  Json signature{{"input_specs", Json::array()}, {"output_specs", Json::array()}};
  const auto declare = [&](Ref ref) {
    const std::string name = name_of(model, ref);
    if (model[ref].role != Value::Role::Number) {
      graph["tensor_values"][name] = metadata(model, ref);
    } else if (model[ref].samples[0].is_floating_point()) {
      graph["sym_float_values"][name] = unknown(ref, "real");
    } else {
      graph["sym_int_values"][name] = unknown(ref, "integer");
    }
  };
  const auto add_input = [&](Ref ref, Json spec) {
    declare(ref);
    graph["inputs"].push_back(encode(model, ref));
    signature["input_specs"].push_back(std::move(spec));
  };
  for (const Ref ref : constants) {
    add_input(ref, tagged("buffer",
                          {{"arg", named(model, ref)}, {"buffer_name", name_of(model, ref)}, {"persistent", true}}));
  }
  for (const Ref ref : inputs) add_input(ref, tagged("user_input", tagged("arg", encode(model, ref))));
  for (const Call& call : model.calls) {
    graph["nodes"].push_back(encode(model, call));
    std::ranges::for_each(call.results, declare);
  }
  for (const Ref ref : model.outputs) {
    signature["output_specs"].push_back(tagged("user_output", tagged("arg", encode(model, ref))));
  }
  const Json root_module{{"fqn", ""}, {"signature", call_signature(model, inputs)}};
  return {{"graph_module",
           {{"graph", graph},
            {"signature", signature},
            {"module_call_graph", Json::array({root_module})},
            {"metadata", Json::object()}}},
          {"opset_version", tagged("aten", 10)},
          {"range_constraints", Json::object()},
          {"schema_version", {{"major", 8}, {"minor", 20}}},
          {"verifiers", Json::array({"TRAINING"})},
          {"torch_version", "2.13.0"}};
}

}  // namespace

void save_export_archive(const Model& model, const std::filesystem::path& file) {
  caffe2::serialize::PyTorchStreamWriter archive(file.string());
  const auto add_text = [&](const std::string& name, const std::string& text) {
    archive.writeRecord(name, text.data(), text.size());
  };
  const Refs constants = model.leaves(Value::Role::Constant);
  Json weights = Json::object();
  for (const Ref ref : constants) {
    const std::string record = fmt::format("weight_{}", ref.id);
    const at::Tensor dense = model[ref].samples.front().contiguous();
    archive.writeRecord("data/weights/" + record, dense.const_data_ptr(), dense.nbytes());
    weights[name_of(model, ref)] = {
        {"path_name", record}, {"is_param", false}, {"use_pickle", false}, {"tensor_meta", metadata(model, ref)}};
  }
  add_text("data/weights/model_weights_config.json", tagged("config", weights).dump());
  add_text("data/constants/model_constants_config.json", tagged("config", Json::object()).dump());
  add_text("data/sample_inputs/model.pt", "");
  add_text("models/model.json", program(model, constants, model.leaves(Value::Role::Input)).dump());
  add_text("archive_format", "pt2");
  add_text("archive_version", "0");
  archive.writeEndOfFile();
}

}  // namespace itc::fuzz
