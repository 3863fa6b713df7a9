#pragma once

// The names that options give to values, for reading the settings and for recording them.

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "driver/settings.hpp"

namespace itc {

template <class Value, size_t Count>
using Choices = std::array<std::pair<std::string_view, Value>, Count>;

inline constexpr Choices<bool, 2> kScales{{{"float", false}, {"pot", true}}};
inline constexpr Choices<bool, 2> kGranularities{{{"channel", true}, {"tensor", false}}};
inline constexpr Choices<bool, 2> kInputLayouts{{{"model", false}, {"nhwc", true}}};
inline constexpr Choices<Interpolation, 2> kInterpolations{
    {{"bilinear", Interpolation::Bilinear}, {"bicubic", Interpolation::Bicubic}}};
inline constexpr Choices<quant::Effort, 3> kEfforts{
    {{"fast", quant::Effort::Fast}, {"normal", quant::Effort::Normal}, {"best", quant::Effort::Best}}};
inline constexpr Choices<quant::Calibrator, 4> kCalibrators{{{"auto", quant::Calibrator::Automatic},
                                                             {"minmax", quant::Calibrator::MinMax},
                                                             {"percentile", quant::Calibrator::Percentile},
                                                             {"mse", quant::Calibrator::LeastSquares}}};
inline constexpr Choices<Format, 5> kFormats{{{"onnx", Format::Onnx},
                                              {"onnx-int", Format::IntegerOnnx},
                                              {"qonnx", Format::Qonnx},
                                              {"c", Format::C},
                                              {"arrays", Format::Arrays}}};

/// Here the names are those of the options themselves.
inline constexpr Choices<LayerRule::Part, 3> kLayerOptions{{{"layer-bits", LayerRule::Part::Both},
                                                            {"layer-weight-bits", LayerRule::Part::Weights},
                                                            {"layer-act-bits", LayerRule::Part::Output}}};

template <class Value, size_t Count>
[[nodiscard]] std::string name_in(const Choices<Value, Count>& choices, Value value) {
  return std::string(std::ranges::find(choices, value, &Choices<Value, Count>::value_type::second)->first);
}

}  // namespace itc
