#pragma once

// An ONNX file as plain data. Only file.cpp knows protobuf.

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frontend/readers/model.hpp"

namespace itc::frontend::onnx_import {

struct Limits {
  int64_t min = 0;
  int64_t max = 0;
};

/// What an edge of the graph carries.
struct Datum {
  Datum() = default;
  Datum(at::Tensor tensor) : tensor(std::move(tensor)) {}

  at::Tensor tensor;             ///< Floats of every width are float32.
  std::optional<Limits> limits;  ///< Of integers of a narrow type, or that were clipped.
  Tensors sequence;              ///< In place of the tensor.
  Tensors quantized_from;        ///< For QuantizeLinear's result: the reals, their scale and their zero point.
  at::Tensor transposed;         ///< For NonZero's result, which has its run-time length on the wrong axis.
  at::Tensor shape_of;           ///< For the whole Shape of a tensor with a run-time length: that tensor.
};

struct Graph;

/// A single value is a list of one.
struct Attribute {
  Shape integers;
  std::vector<double> reals;
  std::vector<std::string> texts;
  Datum datum;
  std::shared_ptr<const Graph> graph;
  std::string refers_to;  ///< In a function: the caller's attribute that gives the value.
};

using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Node {
  std::string op;    ///< With its domain in front, unless that is ONNX's own or QONNX's.
  std::string path;  ///< Of the PyTorch module that it came from if the file shows that, else the node's name.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
};

struct Graph {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Datum> constants;
  std::vector<Node> nodes;
  Attributes defaults;  ///< Of a function's attributes.
};

struct File {
  int64_t opset = 0;
  std::vector<ModelInput> inputs;
  Graph graph;
  std::map<std::string, Graph> functions;
};

/// Throws UserError for a file that is malformed, or whose external data lies outside its folder.
[[nodiscard]] File read(const std::filesystem::path& file);

/// The type that holds values of a TensorProto.DataType. Throws UserError for strings, complex numbers and tiny floats.
[[nodiscard]] at::ScalarType scalar_type(int64_t code);
/// The values of a TensorProto.DataType, if it is an integer of up to 16 bits.
[[nodiscard]] std::optional<Limits> limits_of(int64_t code);

}  // namespace itc::frontend::onnx_import
