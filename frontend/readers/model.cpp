#include "frontend/readers/model.hpp"

#include "frontend/files/file.hpp"

namespace itc::frontend {
namespace {

std::unique_ptr<Model> open_archive(const std::filesystem::path& file) {
  const Archive archive(file, true);
  const auto has_entry = [&](std::string_view ending) {
    return std::ranges::any_of(archive.names(), [&](const std::string& name) { return name.ends_with(ending); });
  };
  if (archive.has("archive_format")) return open_exported_program(archive);
  if (archive.has("constants.pkl")) return open_torchscript(file, archive);
  if (archive.has("data.pkl")) return open_pickled_module(file);
  if (has_entry("serialized_exported_program.json"))
    throw unusable_file("this is a torch.export file of PyTorch 2.7 or older");
  if (has_entry(".npy")) throw UserError("these are NumPy arrays and no model; give samples with --calib or --eval");
  throw unusable_file("this is a zip archive that holds no PyTorch model");
}

std::unique_ptr<Model> open_by_content(const std::filesystem::path& file) {
  if (std::filesystem::is_directory(file)) throw unusable_file("this is a folder, and no model file");
  const std::string start = read_file(file, 64);
  if (start.empty()) throw unusable_file("the file is empty");
  if (Archive::starts(start)) return open_archive(file);
  if (start.starts_with("version https://git-lfs")) {
    throw unusable_file("this is a Git LFS pointer, and `git lfs pull` fetches the file that it stands for");
  }
  const auto has_at = [&](size_t offset, std::string_view text) { return start.find(text, offset) == offset; };
  if (has_at(8, "{\"")) throw unusable_file("this is a safetensors file: weights, like a state_dict, without a graph");
  if (has_at(4, "TFL3")) throw unusable_file("this is a TensorFlow Lite model");
  if (has_at(4, "ET")) throw unusable_file("this is an ExecuTorch program");
  if (has_at(1, "HDF")) throw unusable_file("this is an HDF5 file, such as Keras saves");
  if (has_at(1, "NUMPY")) throw UserError("this is a NumPy array and no model; give samples with --calib or --eval");
  if (start[0] == '\x80') return open_pickled_module(file);
  // An ONNX file starts with its first field, the IR version.
  if (start[0] == '\x08') return open_onnx(file);
  throw unusable_file("this is neither a PyTorch nor an ONNX file, or its start is damaged");
}

}  // namespace

UserError unusable_file(std::string_view what_it_is) {
  return UserError(
      "{}.\nThese two lines of Python make a usable file from a model with its weights loaded:\n"
      "  program = torch.export.export(model.eval(), (example_input,))\n"
      "  torch.export.save(program, \"model.pt2\")",
      what_it_is);
}

std::unique_ptr<Model> open_model(const std::filesystem::path& file) {
  try {
    return open_by_content(file);
  } catch (const DamagedFile& error) {
    throw unusable_file(error.what());
  }
}

}  // namespace itc::frontend
