#include "driver/write_files.hpp"

#include <algorithm>

#include "driver/integer_model.hpp"
#include "driver/output_folder.hpp"
#include "driver/sha256.hpp"
#include "export/arrays/write.hpp"
#include "export/onnx/write.hpp"
#include "ir/hir/batches.hpp"

namespace itc {
namespace {

constexpr int64_t kStoredSamples = 3;

std::string file_name(const Settings& settings, Format format) {
  constexpr std::array kEndings{".onnx", ".int.onnx", ".qonnx.onnx", ".c", "_arrays.h"};
  return settings.name + kEndings[static_cast<size_t>(format)];
}

std::string settings_file(const Settings& settings) { return settings.name + ".settings.toml"; }

void write_format(Format format, const Candidate& model, bool has_program, const Settings& settings,
                  const OutputFolder& folder) {
  const std::filesystem::path file = folder.staged(file_name(settings, format));
  const hir::Graph& graph = model.quantized.graph;
  switch (format) {
    case Format::Onnx: onnx_export::write_qdq(graph, file, settings.target == "x86-avx512"); break;
    case Format::IntegerOnnx: onnx_export::write_integer(model.program(), file); break;
    case Format::Qonnx: onnx_export::write_qonnx(graph, file); break;
    case Format::Arrays:
      arrays::write(graph, has_program ? &model.lowered.program : nullptr, c::symbol_prefix(settings.name), file);
      break;
    case Format::C:
      write_file(file, model.source->code);
      write_file(folder.staged(settings.name + ".h"), model.source->header);
      break;
  }
}

}  // namespace

void check_files(const Settings& settings) {
  std::vector<std::string> files{"report.json", "report.html", settings_file(settings), settings.name + ".itc"};
  if (settings.formats.empty() || settings.formats.contains(Format::C)) files.push_back(settings.name + ".h");
  for (const Format format : settings.formats.empty() ? std::set{Format::Onnx, Format::C} : settings.formats) {
    files.push_back(file_name(settings, format));
  }
  OutputFolder::check(settings.folder, files);
}

void write_files(const Candidate& model, const hir::Samples* samples, Report& report) {
  const Settings& settings = report.settings;
  OutputFolder folder(settings.folder);
  for (const Format format : settings.formats) write_format(format, model, samples != nullptr, settings, folder);
  if (samples != nullptr) {
    const hir::Samples few = hir::spread(*samples, kStoredSamples);
    lir::save({settings.name, settings.target, model.program(),
               quantize_inputs(model.program(), few.read(0, few.count)), settings.images, report.column_names},
              folder.staged(settings.name + ".itc"));
  }
  report.files = folder.files();
  for (const std::string& file : report.files) report.sha256[file] = sha256_of(folder.staged(file));
  for (const auto& [key, path] :
       {std::pair{"model", settings.model}, {"calib", settings.calibration_data}, {"eval", settings.evaluation_data}}) {
    if (!path.empty()) report.sha256[key] = sha256_of(path);
  }
  report.files.insert(report.files.end(), {settings_file(settings), "report.html", "report.json"});
  write_file(folder.staged(settings_file(settings)), toml_of(settings));
  write_file(folder.staged("report.html"), html_of(report));
  write_file(folder.staged("report.json"), json_of(report));
  folder.commit();
}

}  // namespace itc
