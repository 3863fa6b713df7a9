#include "export/c/interface.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "export/c/text.hpp"
#include "ir/lir/elements.hpp"

namespace itc::c {
namespace {

std::string literal(const lir::Bytes& bytes) {
  std::string text;
  append_literal(text, bytes);
  return text;
}

class PortWriter {
 public:
  PortWriter(const lir::Program& program, const Options& options, const std::vector<int64_t>& offsets)
      : program_(program), options_(options), offsets_(offsets) {}

  [[nodiscard]] std::string fill(std::string_view name, const lir::Port& port, const std::string& label) const {
    const lir::Tensor& tensor = program_.tensors[port.tensor];
    const Quantizer& quantizer = tensor.quantizer;
    return fill_template(name, {{"name", symbol_prefix(options_.name)},
                                {"port", label},
                                {"PORT", macro_prefix(options_.name + "_" + label)},
                                {"title", harmless(port.name)},
                                {"shape", fmt::format("[{}]", fmt::join(port.stored_shape(), ", "))},
                                {"layout", port.channels_last ? " (NHWC)" : ""},
                                {"type", fmt::format("int{}_t", 8 * lir::element_size(tensor))},
                                {"const", label.starts_with("output") ? "const " : ""},
                                {"count", fmt::to_string(tensor.count())},
                                {"scale", fmt::format("{:.8e}f", quantizer.scale)},
                                {"zero_point", fmt::to_string(quantizer.zero_point)},
                                {"min", fmt::to_string(quantizer.min)},
                                {"max", fmt::to_string(quantizer.max)},
                                {"offset", fmt::to_string(offsets_[port.tensor])},
                                {"length_offset", port.length ? fmt::to_string(offsets_[*port.length]) : ""}});
  }

  void add(Interface& interface, const lir::Port& port, std::string_view kind, size_t index) const {
    const std::string label = fmt::format("{}{}", kind, index);
    interface.declarations += fill("port_declaration", port, label);
    interface.definitions += fill("port_definition", port, label);
    interface.helpers += fill(kind == "input" ? "quantize" : "dequantize", port, label);
    if (port.length) {
      interface.declarations += fill("length_declaration", port, label);
      interface.definitions += fill("length_definition", port, label);
    }
  }

 private:
  const lir::Program& program_;
  const Options& options_;
  const std::vector<int64_t>& offsets_;
};

void add_self_test(Interface& interface, const lir::Program& program, const Options& options) {
  const std::string name = symbol_prefix(options.name);
  std::string load;
  std::string compare;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const lir::Bytes& bytes = options.self_test->inputs[i];
    load += fmt::format("  itc_copy_bytes({}_input{}(arena), {}, {});\n", name, i, literal(bytes), bytes.size());
  }
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    const lir::Bytes& bytes = options.self_test->outputs[i];
    compare += fmt::format("  wrong += itc_count_differences({}_output{}(arena), {}, {});\n", name, i, literal(bytes),
                           bytes.size());
  }
  const std::string macro = macro_prefix(options.name);
  interface.declarations += fill_template("self_test_declaration", {{"name", name}, {"NAME", macro}});
  interface.definitions +=
      fill_template("self_test_definition", {{"name", name}, {"NAME", macro}, {"load", load}, {"compare", compare}});
}

}  // namespace

Interface write_interface(const lir::Program& program, const Options& options, const std::vector<int64_t>& offsets) {
  const PortWriter writer(program, options, offsets);
  Interface interface;
  for (size_t i = 0; i < program.inputs.size(); ++i) writer.add(interface, program.inputs[i], "input", i);
  for (size_t i = 0; i < program.outputs.size(); ++i) writer.add(interface, program.outputs[i], "output", i);
  if (options.self_test) add_self_test(interface, program, options);
  return interface;
}

std::string symbol_prefix(std::string_view name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::string prefix(name);
  std::ranges::replace_if(prefix, [&](char c) { return !is_letter(c) && (c < '0' || c > '9'); }, '_');
  return !prefix.empty() && is_letter(prefix[0]) ? prefix : "model_" + prefix;
}

std::string macro_prefix(std::string_view name) {
  std::string prefix = symbol_prefix(name);
  for (char& c : prefix) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return prefix;
}

}  // namespace itc::c
