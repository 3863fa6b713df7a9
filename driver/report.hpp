#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "driver/settings.hpp"
#include "driver/text.hpp"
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

/// What the float model's values were, beside the range of their quantizer.
struct SeenRange {
  double low = 0;
  double high = 0;
  double clipped = 0;  ///< The fraction of them outside the quantizer's range.
};

/// The fractions of the error at the model's outputs that one layer causes, estimated to first order.
struct ErrorShare {
  double rounding = 0;
  double clipping = 0;
  double weights = 0;

  [[nodiscard]] double total() const { return rounding + clipping + weights; }
  void add(const ErrorShare& other) {
    *this = {rounding + other.rounding, clipping + other.clipping, weights + other.weights};
  }
};

/// An option that would lessen the error of one of the worst layers.
struct Advice {
  std::string layer;
  double share = 0;
  std::string cause;
  std::vector<std::string> options;  ///< Words of the command line; none where only other samples would help.
  std::string remedy;                ///< For people, with the options quoted for a shell.
};

struct LayerReport {
  std::string id;
  std::string op;
  std::vector<int32_t> values;     ///< The values of the graph that it writes, its output last.
  std::vector<std::string> reads;  ///< Ids of layers and names of inputs.
  Shape shape;                     ///< Of its output, like the quantizer and the SQNR.
  std::optional<Quantizer> quantizer;
  std::optional<double> sqnr;
  int input_bits = 0;  ///< 0 where there is no such thing, like the next.
  int weight_bits = 0;
  int64_t weights = 0;
  int64_t macs = 0;
  std::optional<SeenRange> seen;
  ErrorShare error;
  c::NodeCost cost;
};

enum class Calibration : uint8_t { Samples, BatchNorm, InputRange, WeightsOnly };

struct Report {
  Settings settings;  ///< With every default filled in.
  Calibration calibration = Calibration::Samples;
  int64_t calibration_samples = 0;
  std::vector<std::string> column_names;  ///< Of samples in a table with a header.
  std::map<std::string, int> rewrites;    ///< How often each fired.
  std::vector<LayerReport> inputs;
  std::vector<LayerReport> layers;
  std::optional<Accuracy> accuracy;  ///< On the evaluation samples, else on the calibration's.
  std::optional<c::Cost> cost;
  std::vector<Advice> advice;  ///< The worst layer first.
  std::vector<std::string> notes;
  std::vector<std::string> warnings;  ///< Reasons to doubt a result that passed.
  std::vector<std::string> failures;  ///< Checks that the result did not pass. The files are written all the same.
  std::vector<std::string> files;
  std::map<std::string, std::string> sha256;  ///< Of "model", "calib", "eval" and the model's files, by name.

  [[nodiscard]] double bits_per_weight() const;
};

/// One sentence on whether the result is fit for use.
[[nodiscard]] std::string verdict_of(const Report& report);

/// For the terminal.
[[nodiscard]] std::string summary_of(const Report& report);
[[nodiscard]] std::string json_of(const Report& report);
[[nodiscard]] std::string html_of(const Report& report);

}  // namespace itc
