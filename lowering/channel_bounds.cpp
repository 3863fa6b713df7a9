#include "lowering/channel_bounds.hpp"

#include <algorithm>
#include <limits>
#include <set>

#include "ir/lir/elements.hpp"
#include "ir/overloaded.hpp"

namespace itc::lowering {
namespace {

constexpr Bounds kEmpty{std::numeric_limits<int64_t>::max(), std::numeric_limits<int64_t>::min()};

Bounds hull(Bounds a, Bounds b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }
Bounds operator+(Bounds a, Bounds b) { return {a.low + b.low, a.high + b.high}; }
Bounds operator+(Bounds a, int64_t b) { return {a.low + b, a.high + b}; }
Bounds operator*(Bounds a, int64_t b) { return b < 0 ? Bounds{a.high * b, a.low * b} : Bounds{a.low * b, a.high * b}; }
Bounds operator>>(Bounds a, int shift) { return {a.low >> shift, a.high >> shift}; }
Bounds round_shift(Bounds a, int shift) { return (a + ((int64_t{1} << shift) >> 1)) >> shift; }

/// The taps from `first` up to `second` lie inside the input.
using Taps = std::pair<int64_t, int64_t>;

/// The few ways in which the windows along an axis meet the borders.
std::set<Taps> inside_taps(const lir::Window& window) {
  const auto taps_below = [&](int64_t distance) {
    return std::clamp<int64_t>((distance + window.dilation - 1) / window.dilation, 0, window.kernel);
  };
  std::set<Taps> kinds;
  for (int64_t output = 0; output < window.output; ++output) {
    const int64_t start = output * window.stride - window.pad_before;
    kinds.emplace(taps_below(-start), taps_below(window.input - start));
  }
  return kinds;
}

/// The taps of a row that are inside, and those that are padding, add different amounts.
struct TapSums {
  Bounds inside;
  int64_t padding = 0;
};

/// The bounds of the sum over a window, wherever it stands. Each axis is summed in turn, to keep large kernels cheap.
Bounds window_sum(const std::vector<TapSums>& taps, const std::set<Taps>& rows, const std::set<Taps>& columns,
                  int64_t width) {
  Bounds result = kEmpty;
  std::vector<TapSums> lines;
  const auto part = [](const TapSums& sums, int64_t position, const Taps& inside) {
    return position >= inside.first && position < inside.second ? sums.inside : Bounds{sums.padding, sums.padding};
  };
  for (const Taps& inside_columns : columns) {
    lines.assign(taps.size() / width, {});
    for (int64_t tap = 0; tap < std::ssize(taps); ++tap) {
      TapSums& line = lines[tap / width];
      line = {line.inside + part(taps[tap], tap % width, inside_columns), line.padding + taps[tap].padding};
    }
    for (const Taps& inside_rows : rows) {
      Bounds sum;
      for (int64_t row = 0; row < std::ssize(lines); ++row) sum = sum + part(lines[row], row, inside_rows);
      result = hull(result, sum);
    }
  }
  return result;
}

/// The bounds of one node's output before its clamp; empty where nothing is known.
class Analysis {
 public:
  Analysis(const lir::Program& program, const lir::Node& node, const std::vector<ChannelBounds>& known)
      : program_(program), node_(node), known_(known) {}

  ChannelBounds operator()(const lir::Conv& op) const {
    const ChannelBounds x = centered(op.in_channels);
    const std::vector<int64_t> weights = lir::values_of(input(1));
    const std::set<Taps> rows = inside_taps(op.rows);
    const std::set<Taps> columns = inside_taps(op.columns);
    const int64_t depth = op.in_channels / op.groups;
    const int64_t zero = input(0).quantizer.zero_point;
    std::vector<TapSums> taps(op.rows.kernel * op.columns.kernel);
    ChannelBounds result;
    const int64_t* weight = weights.data();
    for (int64_t c = 0; c < op.out_channels; ++c) {
      const int64_t first = c / (op.out_channels / op.groups) * depth;
      for (TapSums& tap : taps) {
        TapSums sums;
        for (int64_t i = first; i < first + depth; ++i, ++weight) {
          const int64_t a = x[i].low * *weight;
          const int64_t b = x[i].high * *weight;
          sums = {sums.inside + Bounds{std::min(a, b), std::max(a, b)},
                  sums.padding + (op.pad_value[i] - zero) * *weight};
        }
        tap = sums;
      }
      const Bounds sum = window_sum(taps, rows, columns, op.columns.kernel) + op.bias[c];
      result.push_back(requantized(sum, op.multiplier[c], op.shift));
    }
    return result;
  }

  ChannelBounds operator()(const lir::Pool& op) const {
    const auto count = [](const lir::Window& window) {
      Bounds counts = kEmpty;
      for (const auto& [first, end] : inside_taps(window)) counts = hull(counts, {end - first, end - first});
      return counts;
    };
    const Bounds rows = count(op.rows);
    const Bounds columns = count(op.columns);
    const Bounds counts{rows.low * columns.low, rows.high * columns.high};
    if (op.kind == lir::Pool::Kind::Sum) return summed(op.channels, counts, op.multiplier, op.shift);
    return counts.low > 0 ? of_input(0, op.channels) : ChannelBounds{};
  }

  ChannelBounds operator()(const lir::Reduce& op) const {
    using enum lir::Reduce::Kind;
    const int64_t channels = op.axis.inner % period(0) == 0 ? period(0) : 1;
    if (op.kind == Sum) return summed(channels, {op.axis.length, op.axis.length}, op.multiplier, op.shift);
    return op.kind == Max || op.kind == Min ? of_input(0, channels) : ChannelBounds{};
  }

  ChannelBounds operator()(const lir::Table& op) const {
    const std::vector<int64_t> table = lir::values_of(input(1));
    ChannelBounds result = of_input(0, period(0));
    for (Bounds& bounds : result) {
      const auto index = [&](int64_t x) {
        return (std::clamp<int64_t>(x, op.first, op.last) - op.first) >> op.step_bits;
      };
      const auto [low, high] = std::minmax_element(table.begin() + index(bounds.low),
                                                   table.begin() + index(bounds.high) + (op.step_bits == 0 ? 1 : 2));
      bounds = {*low, *high};
    }
    return result;
  }

  ChannelBounds operator()(const lir::Rescale& op) const {
    if (op.axis.length > 1 && op.axis.inner > 1) return {};
    ChannelBounds result = of_input(0, op.axis.length > 1 ? op.axis.length : period(0));
    for (int64_t c = 0; c < std::ssize(result); ++c) {
      result[c] = (result[c] * op.multiplier[c % op.axis.length] + op.offset[c % op.axis.length]) >> op.shift;
    }
    return result;
  }

  ChannelBounds operator()(const lir::Add& op) const {
    const int64_t channels = std::max(period(0), period(1));
    if (!keeps_channels_apart(program_, node_, channels)) return {};
    ChannelBounds result = of_input(0, channels);
    const ChannelBounds b = of_input(1, channels);
    for (int64_t c = 0; c < channels; ++c) {
      result[c] = (result[c] * op.multiplier_a + b[c] * op.multiplier_b + op.offset) >> op.shift;
    }
    return result;
  }

  ChannelBounds operator()(const auto& /*op*/) const { return {}; }

 private:
  [[nodiscard]] const lir::Tensor& input(size_t index) const { return program_.tensors[node_.inputs[index]]; }
  [[nodiscard]] int64_t period(size_t index) const { return std::ssize(known_[node_.inputs[index]]); }

  /// An input's bounds, when it is seen as having that many channels.
  [[nodiscard]] ChannelBounds of_input(size_t index, int64_t channels) const {
    const ChannelBounds& own = known_[node_.inputs[index]];
    Bounds all = kEmpty;
    for (const Bounds bounds : own) all = hull(all, bounds);
    ChannelBounds result(channels, all);
    if (channels % period(index) != 0) return result;
    for (int64_t c = 0; c < channels; ++c) result[c] = own[c % own.size()];
    return result;
  }

  [[nodiscard]] ChannelBounds centered(int64_t channels) const {
    ChannelBounds result = of_input(0, channels);
    for (Bounds& bounds : result) bounds = bounds + -int64_t{input(0).quantizer.zero_point};
    return result;
  }

  [[nodiscard]] Bounds requantized(Bounds sum, int64_t multiplier, int shift) const {
    return round_shift(sum * multiplier, shift) + program_.tensors[node_.outputs[0]].quantizer.zero_point;
  }

  [[nodiscard]] ChannelBounds summed(int64_t channels, Bounds counts, int64_t multiplier, int shift) const {
    ChannelBounds result = centered(channels);
    for (Bounds& x : result) x = requantized(hull(x * counts.low, x * counts.high), multiplier, shift);
    return result;
  }

  const lir::Program& program_;
  const lir::Node& node_;
  const std::vector<ChannelBounds>& known_;
};

}  // namespace

std::vector<ChannelBounds> channel_bounds(const lir::Program& program) {
  std::vector<ChannelBounds> known;
  known.reserve(program.tensors.size());
  for (const lir::Tensor& tensor : program.tensors) known.push_back({{tensor.quantizer.min, tensor.quantizer.max}});
  // A caller can put any value of its type into an input.
  for (const lir::Port& port : program.inputs) {
    const int64_t half = int64_t{1} << (8 * lir::element_size(program.tensors[port.tensor]) - 1);
    known[port.tensor] = {{-half, half - 1}};
  }
  for (const lir::Node& node : program.nodes) {
    ChannelBounds found = std::visit(Analysis(program, node, known), node.op);
    ChannelBounds& output = known[node.outputs[0]];
    const auto [min, max] = output[0];
    for (auto& [low, high] : found)
      std::tie(low, high) = std::pair(std::clamp(low, min, max), std::clamp(high, min, max));
    if (!found.empty()) output = std::move(found);
  }
  return known;
}

bool keeps_channels_apart(const lir::Program& program, const lir::Node& node, int64_t channels) {
  const int64_t count = program.tensors[node.outputs[0]].count();
  const auto is_whole = [&](const lir::View& view, size_t index) {
    return view == lir::View{0, {1}} && program.tensors[node.inputs[index]].count() == count;
  };
  return std::visit(Overloaded{
                        [&](const lir::Conv& op) {
                          return op.groups == channels && op.in_channels == channels && op.out_channels == channels;
                        },
                        [&](const lir::Pool& op) { return op.channels == channels; },
                        [&](const lir::Reduce& op) { return op.axis.inner % channels == 0; },
                        [&](const lir::Table&) { return true; },
                        [&](const lir::Rescale& op) {
                          return op.axis.length == 1 || (op.axis.length == channels && op.axis.inner == 1);
                        },
                        [&](const lir::Add& op) { return is_whole(op.a, 0) && is_whole(op.b, 1); },
                        [](const auto&) { return false; },
                    },
                    node.op);
}

bool reads_padding(const lir::Conv& conv) {
  const auto is_inside = [](const lir::Window& window) {
    return inside_taps(window) == std::set{Taps{0, window.kernel}};
  };
  return !is_inside(conv.rows) || !is_inside(conv.columns);
}

}  // namespace itc::lowering
