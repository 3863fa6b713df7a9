#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "driver/settings.hpp"
#include "export/c/emit.hpp"

namespace itc {

/// How close the integer model is to the float one. Accuracies are in percent.
struct Accuracy {
  int64_t samples = 0;
  std::vector<double> output_sqnr;  ///< In dB, over all samples together.
  double median_sqnr = 0;           ///< Over the samples, of the worst output.
  std::optional<double> agreement;  ///< Of a classifier, like the rest.
  std::optional<double> estimated_drop;
  std::optional<double> float_top1;  ///< With labels, like the next.
  std::optional<double> top1;

  /// Points of top-1 lost: measured with labels, else estimated.
  [[nodiscard]] std::optional<double> drop() const { return top1 ? *float_top1 - *top1 : estimated_drop; }
};

struct LayerReport {
  std::string id;
  std::string op;
  std::vector<std::string> reads;  ///< Ids of layers and names of inputs.
  Shape shape;                     ///< Of its output, like the quantizer and the SQNR.
  std::optional<Quantizer> quantizer;
  std::optional<double> sqnr;
  double sqnr_lost = 0;  ///< The dB between its worst input and its output.
  int input_bits = 0;    ///< 0 where there is no such thing, like the next.
  int weight_bits = 0;
  int64_t weights = 0;
  int64_t macs = 0;
  c::NodeCost cost;
};

enum class Calibration : uint8_t { Samples, BatchNorm, InputRange, WeightsOnly };

struct Report {
  Settings settings;  ///< With every default filled in.
  Calibration calibration = Calibration::Samples;
  int64_t calibration_samples = 0;
  lowering::RewriteCounts rewrites;
  std::vector<LayerReport> layers;
  std::optional<Accuracy> accuracy;  ///< On the evaluation samples, else on the calibration's.
  std::optional<c::Cost> cost;
  std::vector<std::string> notes;
  std::vector<std::string> failures;  ///< Checks that the result did not pass. The files are written all the same.
  std::vector<std::string> files;

  [[nodiscard]] double bits_per_weight() const;
};

/// For the terminal.
[[nodiscard]] std::string summary_of(const Report& report);
[[nodiscard]] std::string json_of(const Report& report);

/// Text from a user's file with its control characters replaced, so that it cannot steer a terminal.
[[nodiscard]] std::string printable(std::string text);

}  // namespace itc
