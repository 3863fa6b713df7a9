#include "fuzz/judge.hpp"

#include <ATen/ATen.h>

#include "driver/candidate.hpp"
#include "driver/device/process.hpp"
#include "driver/device/verify.hpp"
#include "driver/integer_model.hpp"
#include "export/arrays/write.hpp"
#include "export/onnx/write.hpp"
#include "frontend/import.hpp"
#include "fuzz/export_archive.hpp"
#include "fuzz/oracles/oracles.hpp"
#include "lowering/rewrites.hpp"

namespace itc::fuzz {
namespace {

/// The back ends also get random and extreme inputs, so fewer real ones will do.
constexpr size_t kStoredSamples = 2;
constexpr size_t kMadeUpSamples = 4;

class Judgement {
 public:
  Judgement(const Trial& trial, const BackEnds& back_ends, std::string only)
      : model_(trial.model),
        settings_(trial.settings),
        optimization_(trial.optimization),
        back_ends_(back_ends),
        only_(std::move(only)) {}

  [[nodiscard]] const std::string& stage() const { return stage_; }

  [[nodiscard]] std::optional<GeneratedC> take_c() { return std::move(c_); }

  void run() {
    const hir::Graph graph = import_and_rewrite();
    const hir::Tensors samples = samples_of(model_, graph);
    stage_ = "quantization";
    const Candidate candidate = build_candidate(graph, hir::samples_of(samples), settings_);
    if (checks("quantization")) check_against_libtorch(candidate.quantized.reference, model_);
    IntegerSamples integers = quantize_inputs(candidate.program(), samples);
    integers.resize(kSampleCount);
    if (checks("integer operators")) check_operators(candidate.quantized.graph, candidate.lowered, integers);
    integers.resize(kStoredSamples);
    run_back_ends(candidate, integers);
    if (back_ends_.onnx != nullptr && checks("QDQ ONNX")) {
      check_qdq_onnx(*back_ends_.onnx, candidate.quantized.graph, samples, folder_.path());
    }
    if (checks("QONNX")) onnx_export::write_qonnx(candidate.quantized.graph, folder_.path() / "model.qonnx.onnx");
    if (checks("arrays")) {
      arrays::write(candidate.quantized.graph, &candidate.lowered.program, "model", folder_.path() / "arrays.h");
    }
  }

 private:
  /// Enters a stage, and says whether its oracle is wanted.
  bool checks(std::string stage) {
    stage_ = std::move(stage);
    return only_.empty() || only_ == stage_;
  }

  hir::Graph import_and_rewrite() {
    stage_ = "import";
    save_export_archive(model_, folder_.path() / "model.pt2");
    const hir::Graph imported = frontend::import_model(folder_.path() / "model.pt2");
    if (checks("import")) check_against_libtorch(imported, model_);

    stage_ = "rewrites";
    hir::Graph graph = imported;
    const lowering::RewriteCounts fired = lowering::apply_rewrites(graph);
    if (checks("rewrites") && !fired.empty()) check_against_libtorch(graph, model_);
    for (const auto& [name, count] : fired) {
      if (fired.size() == 1 || !checks("rewrites without " + name)) continue;
      hir::Graph without = imported;
      lowering::apply_rewrites(without, {name});
      check_against_libtorch(without, model_);
    }
    return graph;
  }

  void run_back_ends(const Candidate& candidate, const IntegerSamples& real_samples) {
    stage_ = "saved model";
    lir::save({settings_.name, settings_.target, candidate.program(), real_samples}, folder_.path() / "model.itc");
    const lir::SavedModel saved = lir::load(folder_.path() / "model.itc");
    IntegerSamples samples = device::default_inputs(saved);
    samples.resize(std::min(samples.size(), kStoredSamples + kMadeUpSamples));
    if (checks("saved model")) check_same_results(candidate.lowered.program, saved.program, samples);
    if (back_ends_.targets.contains(settings_.target)) c_ = {saved, *candidate.source, samples};
    if (c_ && checks(kStageOfC) && !only_.empty()) {
      const std::optional<std::string> mismatch = find_mismatch(std::array{&*std::as_const(c_)}, optimization_);
      expect(!mismatch, "at {}, {}", optimization_, mismatch.value_or(""));
    }
    if (back_ends_.onnx != nullptr && checks("integer ONNX")) {
      check_integer_onnx(*back_ends_.onnx, saved.program, samples, folder_.path());
    }
  }

  const Model& model_;
  const Settings& settings_;
  const std::string& optimization_;
  const BackEnds& back_ends_;
  std::string only_;
  std::string stage_;
  std::optional<GeneratedC> c_;
  device::TemporaryFolder folder_;
};

}  // namespace

Verdict judge(const Trial& trial, const BackEnds& back_ends, const std::string& stage) {
  Judgement judgement(trial, back_ends, stage);
  try {
    judgement.run();
  } catch (const c10::Error& error) {
    return {Failure{judgement.stage(), error.what_without_backtrace()}};
  } catch (const std::exception& error) {
    return {Failure{judgement.stage(), error.what()}};
  }
  return {.c = judgement.take_c()};
}

}  // namespace itc::fuzz
