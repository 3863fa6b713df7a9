#include "driver/candidate.hpp"

namespace itc {

Candidate build_candidate(const hir::Graph& graph, const hir::Samples& samples, const Settings& settings) {
  Candidate candidate{.quantized = quant::quantize(graph, samples, settings.quantization)};
  candidate.lowered =
      lowering::lower(candidate.quantized.graph, {.channels_last_inputs = settings.channels_last_inputs,
                                                  .accumulator_bits = settings.quantization.accumulator_bits});
  if (!settings.rewrites_off.contains(lowering::kConstantChannels)) {
    candidate.pruned = lowering::without_constant_channels(candidate.lowered.program);
  }
  if (settings.formats.contains(Format::C) || settings.ram_budget || settings.flash_budget) {
    candidate.source = c::emit(candidate.program(), {.name = settings.name,
                                                     .target = settings.target,
                                                     .ram_budget = settings.ram_budget,
                                                     .flash_budget = settings.flash_budget});
  }
  return candidate;
}

}  // namespace itc
