#include "driver/write_files.hpp"

#include <algorithm>

#include "driver/integer_model.hpp"
#include "driver/output_folder.hpp"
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

void write_format(Format format, const Candidate& model, bool has_program, const Settings& settings,
                  const OutputFolder& folder) {
  const std::filesystem::path file = folder.staged(file_name(settings, format));
  const hir::Graph& graph = model.quantized.graph;
  switch (format) {
    case Format::Onnx: onnx_export::write_qdq(graph, file); break;
    case Format::IntegerOnnx: onnx_export::write_integer(model.program(), file); break;
    case Format::Qonnx: onnx_export::write_qonnx(graph, file); break;
    case Format::Arrays:
      arrays::write(graph, has_program ? &model.lowered.program : nullptr, c::symbol_prefix(settings.name), file);
      break;
    case Format::C:
      write_text(file, model.source->code);
      write_text(folder.staged(settings.name + ".h"), model.source->header);
      break;
  }
}

}  // namespace

void check_files(const Settings& settings) {
  std::vector<std::string> files{"report.json", settings.name + ".itc"};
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
    lir::save(
        {settings.name, settings.target, model.program(), quantize_inputs(model.program(), few.read(0, few.count))},
        folder.staged(settings.name + ".itc"));
  }
  report.files = folder.files();
  report.files.emplace_back("report.json");
  write_text(folder.staged("report.json"), json_of(report));
  folder.commit();
}

}  // namespace itc
