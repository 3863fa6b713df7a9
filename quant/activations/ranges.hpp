#pragma once

#include <limits>

#include "quant/activations/error_model.hpp"
#include "quant/options.hpp"
#include "scaling/quantizer.hpp"

namespace itc::quant {

/// What the graph, rather than the samples, says about a value's range.
struct RangeLimits {
  Interval required;  ///< Padding values that must stay exact enough.
  /// The value never leaves this, or its readers cannot tell the difference.
  Interval useful{-std::numeric_limits<double>::infinity(), std::numeric_limits<double>::infinity()};
  bool is_constant = false;
};

/// The quantizer of the asked kind that covers an interval, or for powers of two the nearest that does.
[[nodiscard]] Quantizer quantizer_for(Interval range, int bits, const Options& options);

/// Chooses one value's quantizer. With a sensitivity, errors count by their effect on the outputs.
[[nodiscard]] Quantizer choose_quantizer(const RangeStatistics& statistics, const Sensitivity* sensitivity,
                                         const RangeLimits& limits, int bits, const Options& options);

struct PricedQuantizer {
  Quantizer quantizer;
  ExpectedError error;
};

/// The best quantizer with a given scale, which leaves only the zero point to choose. Its error is infinite if it
/// cannot hold what is required, or if it would round values that another scale holds exactly.
[[nodiscard]] PricedQuantizer quantizer_at_scale(const RangeStatistics& statistics, const Sensitivity& sensitivity,
                                                 const RangeLimits& limits, Quantizer scaled, const Options& options);

/// What the quantizer's errors are expected to cost at the outputs.
[[nodiscard]] double expected_cost(const Quantizer& quantizer, const RangeStatistics& statistics,
                                   const Sensitivity& sensitivity, const RangeLimits& limits);

}  // namespace itc::quant
