#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ir/input_range.hpp"

namespace itc::quant {

enum class Effort : uint8_t { Fast, Normal, Best };

/// How activation ranges are found. Automatic is LeastSquares at the lowest effort, and least output error above it.
enum class Calibrator : uint8_t { Automatic, MinMax, Percentile, LeastSquares };

/// What normal effort adds to calibration. Each can be left out, to measure what it is worth.
enum class Method : uint8_t { Equalization, OutputRanges, SharedScales, BiasCorrection, Refit, ErrorFeedback };

inline constexpr std::array<std::pair<std::string_view, Method>, 6> kMethodNames{{
    {"equalization", Method::Equalization},
    {"output-ranges", Method::OutputRanges},
    {"shared-scales", Method::SharedScales},
    {"bias-correction", Method::BiasCorrection},
    {"refit", Method::Refit},
    {"error-feedback", Method::ErrorFeedback},
}};

/// Widths by layer id.
using LayerBits = std::map<std::string, int>;

struct Options {
  int weight_bits = 8;
  int act_bits = 8;
  LayerBits layer_weight_bits;  ///< These win over everything else.
  LayerBits layer_act_bits;     ///< Likewise, for the layers' outputs.
  bool narrow_weights = false;
  bool narrow_acts = false;
  bool power_of_two = false;
  bool per_channel = true;
  bool symmetric = false;
  bool strict_bits = false;
  int accumulator_bits = 0;  ///< 0 for no limit.
  Effort effort = Effort::Normal;
  Calibrator calibrator = Calibrator::Automatic;
  double percentile = 99.999;
  std::set<Method> left_out;
  bool synthetic_samples = false;        ///< Ranges then get more room, as real inputs will differ.
  std::vector<InputRange> input_ranges;  ///< With synthetic samples, what real inputs stay within: none, or one each.

  [[nodiscard]] bool uses(Method method) const { return effort != Effort::Fast && !left_out.contains(method); }
};

}  // namespace itc::quant
