#include "driver/run_files.hpp"

#include "driver/tensor_folder.hpp"
#include "frontend/samples/npz_writer.hpp"
#include "ir/error.hpp"
#include "ir/lir/elements.hpp"

namespace itc {
namespace {

namespace fs = std::filesystem;

void check_replaceable(const fs::path& file) {
  if (is_directory(file) || !file.has_filename()) {
    throw UserError("{} is a folder; name a file, such as out.npz", file.string());
  }
  if (!exists(file) || (is_regular_file(file) && (is_empty(file) || frontend::NpzWriter::wrote(file)))) return;
  throw UserError("{} exists and was not written by itc-quant; move it, or choose another name with -o", file.string());
}

}  // namespace

std::vector<std::pair<std::string, Shape>> run_to_npz(const lir::Program& program, const hir::Samples& samples,
                                                      bool raw, const fs::path& file) {
  check_replaceable(file);
  const fs::path target = weakly_canonical(absolute(file));
  Staging staging(target.parent_path());
  frontend::NpzWriter writer(staging.path() / target.filename());
  run_batches(program, samples, raw, [&](const NamedTensors& batch) {
    for (const auto& [name, rows] : batch) writer.append(name, rows);
  });
  auto shapes = writer.finish();
  check_replaceable(file);
  staging.commit({});
  return shapes;
}

int64_t dump_tensors(const lir::Program& program, const hir::Samples& samples, const fs::path& folder) {
  std::map<lir::TensorId, nlohmann::ordered_json> writers;
  for (const lir::Node& node : program.nodes) {
    for (const lir::TensorId id : node.outputs) writers[id] = {{"layer", node.layer}, {"op", lir::name_of(node.op)}};
  }
  TensorFolder files(folder);
  int64_t count = 0;
  const auto write = [&](lir::TensorId id, std::span<const std::byte> data) {
    const lir::Tensor& tensor = program.tensors[id];
    nlohmann::ordered_json& facts = writers[id];
    facts["shape"] = tensor.shape;
    facts["scale"] = tensor.quantizer.scale;
    facts["zero_point"] = tensor.quantizer.zero_point;
    files.add(tensor.name, {.bytes = lir::element_size(tensor)}, data, facts);
    ++count;
  };
  std::ignore = lir::Interpreter(program).run(quantize_inputs(program, samples.read(0, 1))[0], write);
  files.commit();
  return count;
}

}  // namespace itc
