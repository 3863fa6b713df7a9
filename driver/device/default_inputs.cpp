#include <random>

#include "driver/device/verify.hpp"
#include "driver/device/work.hpp"
#include "ir/lir/elements.hpp"

namespace itc::device {
namespace {

enum class Pattern : uint8_t { Random, BothEnds, Lowest, Highest };

/// Most integers are no valid index, so whole numbers keep to the span that the stored samples show.
std::pair<int64_t, int64_t> span_of_input(const lir::SavedModel& model, size_t input) {
  const lir::Port& port = model.program.inputs[input];
  const lir::Tensor& tensor = model.program.tensors[port.tensor];
  if (port.meaning != lir::Meaning::Integer || model.samples.empty())
    return {tensor.quantizer.min, tensor.quantizer.max};
  std::pair<int64_t, int64_t> span{INT64_MAX, INT64_MIN};
  for (const std::vector<lir::Bytes>& sample : model.samples) {
    const auto [low, high] = std::ranges::minmax(lir::decode(sample[input], lir::element_size(tensor)));
    span = {std::min(span.first, low), std::max(span.second, high)};
  }
  return span;
}

}  // namespace

std::vector<std::vector<lir::Bytes>> default_inputs(const lir::SavedModel& model) {
  using enum Pattern;
  const lir::Program& program = model.program;
  std::vector<std::vector<lir::Bytes>> samples = model.samples;
  std::vector patterns{Random, BothEnds, Lowest, Highest, Random, Random};
  constexpr double kLargeWork = 1e9;
  if (work_of(program) > kLargeWork) {
    samples.resize(std::min<size_t>(samples.size(), 1));
    patterns.resize(2);
  }
  std::mt19937_64 engine(1);
  for (const Pattern pattern : patterns) {
    std::vector<lir::Bytes>& sample = samples.emplace_back();
    for (size_t i = 0; i < program.inputs.size(); ++i) {
      const lir::Tensor& tensor = program.tensors[program.inputs[i].tensor];
      const auto [low, high] = span_of_input(model, i);
      std::vector<int64_t> values(tensor.count());
      for (int64_t& value : values) {
        const auto random = static_cast<int64_t>(engine() >> 1);
        const bool is_low = pattern == Lowest || (pattern == BothEnds && random % 2 == 0);
        value = pattern == Random ? low + random % (high - low + 1) : is_low ? low : high;
      }
      sample.push_back(lir::encode(values, lir::element_size(tensor)));
    }
  }
  return samples;
}

}  // namespace itc::device
