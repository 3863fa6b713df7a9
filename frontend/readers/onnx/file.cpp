#include "frontend/readers/onnx/file.hpp"

#include <ATen/ATen.h>
#include <onnx/onnx_pb.h>

#include <charconv>
#include <fstream>

#include "frontend/files/file.hpp"
#include "frontend/files/limits.hpp"

namespace itc::frontend::onnx_import {
namespace {

namespace fs = std::filesystem;
using Proto = onnx::TensorProto;

constexpr int64_t kOldestOpset = 7;

struct ElementType {
  at::ScalarType stored;
  int bits;
  bool is_signed = false;
};

const ElementType& element_type(int64_t code) {
  static const std::map<int64_t, ElementType> types = {
      {Proto::FLOAT, {at::kFloat, 32}},    {Proto::DOUBLE, {at::kDouble, 64}},
      {Proto::FLOAT16, {at::kHalf, 16}},   {Proto::BFLOAT16, {at::kBFloat16, 16}},
      {Proto::BOOL, {at::kBool, 8}},       {Proto::INT64, {at::kLong, 64}},
      {Proto::INT32, {at::kInt, 32}},      {Proto::INT16, {at::kShort, 16, true}},
      {Proto::INT8, {at::kChar, 8, true}}, {Proto::INT4, {at::kChar, 4, true}},
      {Proto::INT2, {at::kChar, 2, true}}, {Proto::UINT64, {at::kLong, 64}},
      {Proto::UINT32, {at::kUInt32, 32}},  {Proto::UINT16, {at::kUInt16, 16}},
      {Proto::UINT8, {at::kByte, 8}},      {Proto::UINT4, {at::kByte, 4}},
      {Proto::UINT2, {at::kByte, 2}}};
  const auto found = types.find(code);
  if (found != types.end()) return found->second;
  throw UserError("it has tensors of the type {}; export the model in float32",
                  Proto::DataType_IsValid(code) ? std::string(Proto::DataType_Name(code)) : std::to_string(code));
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// "/layer1/layer1.0/conv/Conv" gives layer1.0.conv, and so does the list "['', 'layer1', 'layer1.0.conv', 'conv2d']".
std::string module_path(const onnx::NodeProto& node) {
  const auto split = [](const std::string& text, char separator) {
    std::vector<std::string> parts;
    for (const auto part : std::views::split(text, separator)) parts.emplace_back(part.begin(), part.end());
    return parts;
  };
  for (const auto& entry : node.metadata_props()) {
    if (entry.key() != "pkg.torch.onnx.name_scopes") continue;
    if (const auto parts = split(entry.value(), '\''); parts.size() >= 5) return parts.end()[-4];
  }
  if (!node.name().starts_with('/'))
    return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
  const std::vector<std::string> scopes = split(node.name(), '/');
  std::string path;
  for (size_t i = 1; i + 1 < scopes.size(); ++i) {
    // Brevitas puts a module of its own inside each quantizer for the export.
    if (scopes[i].starts_with("export_handler")) break;
    if (!scopes[i + 1].starts_with(scopes[i] + '.')) path += (path.empty() ? "" : ".") + scopes[i];
  }
  return path;
}

std::string full_name(const std::string& domain, const std::string& op) {
  static const std::set<std::string> plain = {"", "ai.onnx", "qonnx.custom_op.general", "finn.custom_op.general",
                                              "onnx.brevitas"};
  return plain.contains(domain) ? op : domain + '.' + op;
}

class Reader {
 public:
  explicit Reader(fs::path file) : file_(std::move(file)) {}

  Graph graph(onnx::GraphProto& proto) {
    if (proto.sparse_initializer_size() > 0) throw UserError("it has sparse weights; export it with dense ones");
    Graph result;
    for (Proto& tensor : *proto.mutable_initializer()) result.constants[tensor.name()] = datum(tensor);
    for (const auto& input : proto.input()) {
      if (!result.constants.contains(input.name())) result.inputs.push_back(input.name());
    }
    for (const auto& output : proto.output()) result.outputs.push_back(output.name());
    for (auto& each : *proto.mutable_node()) result.nodes.push_back(node(each));
    return result;
  }

  Graph function(onnx::FunctionProto& proto) {
    Graph result{.inputs = {proto.input().begin(), proto.input().end()},
                 .outputs = {proto.output().begin(), proto.output().end()}};
    for (auto& each : *proto.mutable_node()) result.nodes.push_back(node(each));
    for (auto& each : *proto.mutable_attribute_proto()) result.defaults[each.name()] = attribute(each);
    return result;
  }

 private:
  Node node(onnx::NodeProto& proto) {
    Node result{full_name(proto.domain(), proto.op_type()),
                module_path(proto),
                {proto.input().begin(), proto.input().end()},
                {proto.output().begin(), proto.output().end()}};
    for (auto& each : *proto.mutable_attribute()) result.attributes[each.name()] = attribute(each);
    return result;
  }

  Attribute attribute(onnx::AttributeProto& proto) {
    Attribute result{.integers = {proto.ints().begin(), proto.ints().end()},
                     .reals = {proto.floats().begin(), proto.floats().end()},
                     .texts = {proto.strings().begin(), proto.strings().end()},
                     .refers_to = proto.ref_attr_name()};
    // Some writers leave out a value of zero.
    if (proto.has_i() || proto.type() == onnx::AttributeProto::INT) result.integers = {proto.i()};
    if (proto.has_f() || proto.type() == onnx::AttributeProto::FLOAT) result.reals = {proto.f()};
    if (proto.has_s()) result.texts = {proto.s()};
    if (proto.has_t()) result.datum = datum(*proto.mutable_t());
    if (proto.has_g()) result.graph = std::make_shared<Graph>(graph(*proto.mutable_g()));
    return result;
  }

  std::string external_bytes(const Proto& proto, int64_t count) {
    std::map<std::string, std::string> fields;
    for (const auto& entry : proto.external_data()) fields[entry.key()] = entry.value();
    const std::string& location = fields["location"];
    const fs::path folder = fs::canonical(fs::absolute(file_).parent_path());
    const fs::path data = fs::weakly_canonical(folder / location);
    // Download caches link a model and its data into another folder together.
    const bool stays = is_inside((folder / location).lexically_normal(), folder) &&
                       (is_inside(data, folder) || data.parent_path() == fs::canonical(file_).parent_path());
    if (!stays || fs::path(location).is_absolute() || location.find('\0') != std::string::npos) {
      throw UserError("its weights are said to be in {:?}, which is outside the model's folder", location);
    }
    if (!fs::is_regular_file(data)) throw UserError("its weights are in {:?}; put that file beside it", location);
    int64_t offset = 0;
    std::from_chars(std::to_address(fields["offset"].begin()), std::to_address(fields["offset"].end()), offset);
    // Tensors may share bytes, but not so often that a small file fills the memory.
    const int64_t size = fs::file_size(data);
    const bool is_inside = offset >= 0 && offset <= size - count;
    if (is_inside) bytes_read_[data] += count;
    if (!is_inside || bytes_read_[data] > 4 * size) {
      throw DamagedFile(fmt::format("{:?} is too short for its weights", location));
    }
    return read_file(data, count, offset);
  }

  /// The elements as they would lie in raw_data. The message gives up its copy.
  std::string take_bytes(Proto& proto, const ElementType& type, int64_t count) {
    if (proto.data_location() == Proto::EXTERNAL) return external_bytes(proto, count);
    if (proto.has_raw_data()) return std::move(*std::unique_ptr<std::string>(proto.release_raw_data()));
    std::string bytes;
    const auto append_low_bytes = [&](const auto& values) {
      for (const auto value : values) {
        bytes.append(reinterpret_cast<const char*>(&value), std::min(sizeof value, c10::elementSize(type.stored)));
      }
    };
    append_low_bytes(proto.float_data());
    append_low_bytes(proto.double_data());
    append_low_bytes(proto.int32_data());
    append_low_bytes(proto.int64_data());
    append_low_bytes(proto.uint64_data());
    return bytes;
  }

  Datum datum(Proto& proto) {
    const ElementType& type = element_type(proto.data_type());
    const Shape shape(proto.dims().begin(), proto.dims().end());
    const int64_t count = checked_count(shape);
    const int64_t size = (count * type.bits + 7) / 8;
    const std::string bytes = take_bytes(proto, type, size);
    if (std::ssize(bytes) != size) throw DamagedFile(fmt::format("the tensor {:?} has the wrong length", proto.name()));
    at::Tensor tensor = at::empty(shape, type.stored == at::kBool ? at::kByte : type.stored);
    auto* target = static_cast<char*>(tensor.data_ptr());
    if (type.bits >= 8) std::ranges::copy(bytes, target);
    for (int64_t i = 0; i < count && type.bits < 8; ++i) {
      const int field = static_cast<uint8_t>(bytes[i * type.bits / 8]) >> (i * type.bits % 8) & ((1 << type.bits) - 1);
      target[i] = type.is_signed && field >> (type.bits - 1) != 0 ? field - (1 << type.bits) : field;
    }
    Datum result = tensor.to(at::isFloatingType(type.stored) ? at::kFloat : scalar_type(proto.data_type()));
    result.limits = limits_of(proto.data_type());
    return result;
  }

  fs::path file_;
  std::map<fs::path, int64_t> bytes_read_;
};

ModelInput describe_input(const onnx::ValueInfoProto& proto) {
  if (!proto.type().has_tensor_type()) throw UserError("the input {:?} is no tensor", proto.name());
  const auto& tensor = proto.type().tensor_type();
  ModelInput input{proto.name(), scalar_type(tensor.elem_type())};
  if (!tensor.has_shape()) return input;
  Shape& shape = input.shape.emplace();
  for (const auto& axis : tensor.shape().dim()) {
    if (axis.dim_value() <= 0) input.free_axes.push_back(std::ssize(shape));
    shape.push_back(axis.dim_value() > 0 ? axis.dim_value() : shape.empty() ? 1 : ModelInput::kUnknownSize);
  }
  return input;
}

}  // namespace

at::ScalarType scalar_type(int64_t code) {
  const at::ScalarType stored = element_type(code).stored;
  return stored == at::kUInt16 ? at::kInt : stored == at::kUInt32 ? at::kLong : stored;
}

std::optional<Limits> limits_of(int64_t code) {
  const ElementType& type = element_type(code);
  if (type.bits > 16 || type.stored == at::kBool || at::isFloatingType(type.stored)) return std::nullopt;
  const int64_t min = type.is_signed ? -(int64_t{1} << (type.bits - 1)) : 0;
  return Limits{min, min + (int64_t{1} << type.bits) - 1};
}

File read(const fs::path& file) {
  onnx::ModelProto model;
  std::ifstream stream(file, std::ios::binary);
  if (!model.ParseFromIstream(&stream) || !model.has_graph()) throw DamagedFile("it starts as an ONNX file does");
  File result;
  for (const auto& set : model.opset_import()) {
    if (set.domain().empty() || set.domain() == "ai.onnx") result.opset = set.version();
  }
  if (model.opset_import_size() == 0) throw DamagedFile("it names no ONNX opset");
  if (result.opset < kOldestOpset && result.opset != 0) {
    throw UserError("it has ONNX opset {}, and the oldest that is read is {}; onnx.version_converter updates it",
                    result.opset, kOldestOpset);
  }
  Reader reader(file);
  result.graph = reader.graph(*model.mutable_graph());
  for (const auto& input : model.graph().input()) {
    if (!result.graph.constants.contains(input.name())) result.inputs.push_back(describe_input(input));
  }
  for (auto& function : *model.mutable_functions()) {
    result.functions[full_name(function.domain(), function.name())] = reader.function(function);
  }
  return result;
}

}  // namespace itc::frontend::onnx_import
