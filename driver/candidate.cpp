#include "driver/candidate.hpp"

#include "driver/integer_model.hpp"
#include "lowering/rewrites.hpp"

namespace itc {
namespace {

c::SelfTest self_test_of(const lir::Program& program, const hir::Samples& samples) {
  c::SelfTest test{.inputs = quantize_inputs(program, samples.read(0, 1))[0]};
  for (lir::Result& result : lir::Interpreter(program).run(test.inputs)) test.outputs.push_back(std::move(result.data));
  return test;
}

}  // namespace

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
                                                     .flash_budget = settings.flash_budget,
                                                     .self_test = self_test_of(candidate.program(), samples)});
  }
  return candidate;
}

}  // namespace itc
