#include "export/onnx/model_file.hpp"

#include <onnx/checker.h>
#include <onnx/onnx_pb.h>
#include <onnx/shape_inference/implementation.h>

#include <fstream>
#include <unordered_map>

#include "ir/error.hpp"
#include "ir/overloaded.hpp"

namespace itc::onnx_export {
namespace {

constexpr std::string_view kQonnxDomain = "qonnx.custom_op.general";
constexpr int64_t kPageBytes = 4096;

onnx::TensorProto::DataType element_type(at::ScalarType type) {
  switch (type) {
    case at::kFloat: return onnx::TensorProto::FLOAT;
    case at::kDouble: return onnx::TensorProto::DOUBLE;
    case at::kBool: return onnx::TensorProto::BOOL;
    case at::kByte: return onnx::TensorProto::UINT8;
    case at::kChar: return onnx::TensorProto::INT8;
    case at::kUInt16: return onnx::TensorProto::UINT16;
    case at::kShort: return onnx::TensorProto::INT16;
    case at::kInt: return onnx::TensorProto::INT32;
    case at::kLong: return onnx::TensorProto::INT64;
    default: throw InternalError("no ONNX type for {}", c10::toString(type));
  }
}

/// The file format that was current when the opset appeared, which every runtime with that opset reads.
int ir_version(int opset) { return opset >= 23 ? 11 : opset >= 21 ? 10 : opset >= 19 ? 9 : opset >= 15 ? 8 : 7; }

/// Opset 18 moved the axes of these from an attribute to an input.
bool takes_axes_as_input(std::string_view op, int opset) {
  return op == "ReduceSum" || (op.starts_with("Reduce") && opset >= 18);
}

void check_written(std::ofstream& stream, const std::filesystem::path& file) {
  stream.close();
  if (!stream) throw UserError("cannot write {}: check the folder's permissions and free space", file.string());
}

class Translator {
 public:
  explicit Translator(const Model& model) : model_(model), names_(model.names.size()) {
    for (const Port& port : model.graph.outputs) name(port.value);
    for (const Port& port : model.graph.inputs) name(port.value);
  }

  void fill(onnx::GraphProto& proto, const Graph& graph, const std::string& graph_name) {
    proto.set_name(graph_name);
    for (const Port& port : graph.inputs) fill(*proto.add_input(), port);
    for (const Node& node : graph.nodes) fill(*proto.add_node(), node, proto);
    for (const Port& port : graph.outputs) fill(*proto.add_output(), port);
  }

  onnx::TensorProto& declare(onnx::GraphProto& graph, Id value, const at::Tensor& tensor) {
    onnx::TensorProto& proto = *graph.add_initializer();
    proto.set_name(name(value));
    proto.set_data_type(element_type(tensor.scalar_type()));
    proto.mutable_dims()->Add(tensor.sizes().begin(), tensor.sizes().end());
    return proto;
  }

 private:
  std::string unique(const std::string& wish) {
    std::string candidate = wish;
    while (!uses_.emplace(candidate, 0).second) candidate = fmt::format("{}_{}", wish, ++uses_[wish]);
    return candidate;
  }

  std::string name(Id value) {
    if (value == kOmitted) return "";
    if (names_[value].empty()) names_[value] = unique(model_.names[value]);
    return names_[value];
  }

  void fill(onnx::ValueInfoProto& proto, const Port& port) {
    proto.set_name(name(port.value));
    onnx::TypeProto::Tensor& type = *proto.mutable_type()->mutable_tensor_type();
    type.set_elem_type(element_type(port.type));
    onnx::TensorShapeProto& shape = *type.mutable_shape();
    for (const Dimension& dimension : port.shape) {
      std::visit(Overloaded{[&](int64_t size) { shape.add_dim()->set_dim_value(size); },
                            [&](const std::string& symbol) { shape.add_dim()->set_dim_param(symbol); }},
                 dimension);
    }
  }

  void fill(onnx::NodeProto& proto, const Node& node, onnx::GraphProto& graph) {
    proto.set_op_type(node.op);
    proto.set_name(name(node.outputs.front()));
    for (const Id value : node.inputs) proto.add_input(name(value));
    for (const Id value : node.outputs) proto.add_output(name(value));
    for (const Attribute& attribute : node.attributes) {
      if (attribute.name == "axes" && takes_axes_as_input(node.op, model_.opset)) {
        const auto& axes = std::get<Shape>(attribute.value);
        onnx::TensorProto& tensor = *graph.add_initializer();
        tensor.set_name(unique(proto.name() + "/axes"));
        tensor.set_data_type(onnx::TensorProto::INT64);
        tensor.add_dims(std::ssize(axes));
        tensor.mutable_int64_data()->Add(axes.begin(), axes.end());
        proto.add_input(tensor.name());
      } else {
        fill(*proto.add_attribute(), attribute);
      }
    }
  }

  void fill(onnx::AttributeProto& proto, const Attribute& attribute) {
    using Kind = onnx::AttributeProto;
    proto.set_name(attribute.name);
    const Overloaded set{
        [&](int64_t value) { return proto.set_i(value), Kind::INT; },
        [&](at::ScalarType type) { return proto.set_i(element_type(type)), Kind::INT; },
        [&](float value) { return proto.set_f(value), Kind::FLOAT; },
        [&](std::string_view text) { return proto.set_s(text), Kind::STRING; },
        [&](const Shape& values) { return proto.mutable_ints()->Add(values.begin(), values.end()), Kind::INTS; },
        [&](const std::shared_ptr<Graph>& body) { return fill(*proto.mutable_g(), *body, "body"), Kind::GRAPH; }};
    proto.set_type(std::visit(set, attribute.value));
  }

  const Model& model_;
  std::vector<std::string> names_;
  std::unordered_map<std::string, int> uses_;
};

void set_entry(onnx::StringStringEntryProto& entry, std::string_view key, std::string_view value) {
  entry.set_key(key);
  entry.set_value(value);
}

void store_constants(const Model& model, Translator& translator, onnx::GraphProto& graph,
                     const std::filesystem::path& data_file) {
  std::ofstream data;
  if (!data_file.empty()) data.open(data_file, std::ios::binary);
  int64_t offset = 0;
  for (const auto& [value, tensor] : model.constants) {
    onnx::TensorProto& proto = translator.declare(graph, value, tensor);
    const std::string_view bytes(static_cast<const char*>(tensor.const_data_ptr()), tensor.nbytes());
    if (data_file.empty() || bytes.size() < kPageBytes) {
      proto.set_raw_data(bytes);
      continue;
    }
    proto.set_data_location(onnx::TensorProto::EXTERNAL);
    set_entry(*proto.add_external_data(), "location", data_file.filename().string());
    set_entry(*proto.add_external_data(), "offset", std::to_string(offset));
    set_entry(*proto.add_external_data(), "length", std::to_string(bytes.size()));
    data.seekp(offset) << bytes;
    offset += (std::ssize(bytes) + kPageBytes - 1) / kPageBytes * kPageBytes;  // So that runtimes can map each tensor.
  }
  if (!data_file.empty()) check_written(data, data_file);
}

/// Checks all types and shapes. QONNX's tools need them in the file, and ONNX does not know its quantizer, which for
/// this purpose is an identity.
void infer_shapes(onnx::ModelProto& proto) {
  std::vector<std::pair<onnx::NodeProto*, onnx::NodeProto>> quantizers;
  for (onnx::NodeProto& node : *proto.mutable_graph()->mutable_node()) {
    if (node.op_type() != kQonnxQuant) continue;
    quantizers.emplace_back(&node, node);
    node.set_op_type("Identity");
    node.clear_attribute();
    node.mutable_input()->DeleteSubrange(1, node.input_size() - 1);
  }
  onnx::shape_inference::InferShapes(proto, onnx::OpSchemaRegistry::Instance(),
                                     onnx::ShapeInferenceOptions(/*check_type_val=*/true, /*strict_mode_val=*/1));
  for (auto& [node, original] : quantizers) {
    *node = std::move(original);
    node->set_domain(kQonnxDomain);
  }
  if (quantizers.empty()) return proto.mutable_graph()->clear_value_info();
  onnx::OperatorSetIdProto& qonnx = *proto.add_opset_import();
  qonnx.set_domain(kQonnxDomain);
  qonnx.set_version(1);
}

}  // namespace

void save(const Model& model, const std::filesystem::path& file, int64_t inline_data_limit) {
  onnx::ModelProto proto;
  proto.set_ir_version(ir_version(model.opset));
  proto.set_producer_name("itc-quant");
  proto.add_opset_import()->set_version(model.opset);
  for (const auto& [key, value] : model.metadata) set_entry(*proto.add_metadata_props(), key, value);

  int64_t data_bytes = 0;
  for (const auto& [value, tensor] : model.constants) data_bytes += static_cast<int64_t>(tensor.nbytes());
  const bool is_external = data_bytes > inline_data_limit;
  Translator translator(model);
  translator.fill(*proto.mutable_graph(), model.graph, "main");
  store_constants(model, translator, *proto.mutable_graph(), is_external ? file.string() + ".data" : "");

  try {
    infer_shapes(proto);
    std::ofstream stream(file, std::ios::binary);
    if (!proto.SerializeToOstream(&stream)) stream.setstate(std::ios::failbit);
    check_written(stream, file);
    // Only from a path does the checker find external data.
    is_external ? onnx::checker::check_model(file.string()) : onnx::checker::check_model(proto);
  } catch (const onnx::InferenceError& error) {
    throw InternalError("{} has inconsistent types or shapes: {}", file.filename().string(), error.what());
  } catch (const onnx::checker::ValidationError& error) {
    throw InternalError("{} fails ONNX's checker: {}", file.filename().string(), error.what());
  }
}

}  // namespace itc::onnx_export
