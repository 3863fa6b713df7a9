#include <algorithm>
#include <cmath>
#include <numeric>

#include "export/c/targets/layer_facts.hpp"
#include "export/c/targets/scalar/kernels.hpp"
#include "export/c/targets/scalar/scaler.hpp"

namespace itc::c::scalar {
namespace {

/// As in kernels/scalar/depthwise.h.
constexpr int64_t kMostTaps = 64;
/// Of the outputs that are written out one by one.
constexpr int64_t kMostUnrolledTaps = 80;

/// How the loop over a row is unrolled.
struct Loop {
  int64_t unroll = 1;
  int64_t edge = 0;
  bool is_checked = false;
};

class Depthwise {
 public:
  Depthwise(const Core& core, SharedLayer layer)
      : core_(&core),
        layer_(std::move(layer)),
        columns_(layer_->op.columns),
        scaler_(core, *layer_),
        phases_(columns_.dilation / std::gcd(columns_.stride, columns_.dilation)),
        stride_(columns_.stride / std::gcd(columns_.stride, columns_.dilation)) {}

  [[nodiscard]] std::vector<Loop> loops() const {
    std::vector<Loop> all = {{.is_checked = is_padded(columns_)}};
    if (phases_ > 1) return all;
    const auto add = [&](int64_t unroll, int64_t edge) {
      if ((unroll + edge) * layer_->depth <= kMostUnrolledTaps) all.push_back({unroll, edge});
    };
    add(1, columns_.output);
    // The columns that the first window shares with the one before it are read ahead of the loop.
    if (columns_.pad_before > std::max<int64_t>(columns_.kernel - stride_, 0) * columns_.dilation) return all;
    const int64_t edge = outputs_past_end(columns_);
    for (const int64_t unroll : {1, 2, 3}) {
      if (columns_.output - edge >= 2 * unroll) add(unroll, edge + (columns_.output - edge) % unroll);
    }
    return all;
  }

  [[nodiscard]] Kernel kernel(const Loop& loop) const {
    const lir::Conv& op = layer_->op;
    const int64_t taps = layer_->depth;
    const int64_t loads = op.rows.kernel * std::min(stride_, columns_.kernel);
    const int64_t turns = (columns_.output - loop.edge) / loop.unroll;
    const int64_t instructions = columns_.output * (2 * taps + loads * (loop.is_checked ? 2 : 1)) +
                                 turns * (4 + op.rows.kernel) + phases_ * taps + taps + 2 * op.rows.kernel + 8;
    const double channel =
        core_->cycles * static_cast<double>(instructions) + scaler_.cycles() * static_cast<double>(columns_.output);
    return {.rows = 1,
            .reads_pad_rows = true,
            .cycles = std::llround(channel * static_cast<double>(op.out_channels) + 60) * op.batch * op.rows.output,
            .flash_bytes = layer_->w.bytes() + 8 * op.out_channels + code_bytes(loop),
            .stack_bytes = 160 + 12 * taps + 4 * taps * (loop.unroll + loop.edge),
            .write = [*this, loop](Unit& unit, const Operands& operands) { return write(unit, operands, loop); }};
  }

 private:
  [[nodiscard]] int64_t code_bytes(const Loop& loop) const {
    const int64_t taps = layer_->depth;
    const int64_t outputs = loop.edge + (loop.edge < columns_.output ? loop.unroll : 0);
    const int64_t warm_up = taps * ((columns_.kernel - 1) / stride_) / 2;
    return 240 + 8 * taps + 14 * warm_up + outputs * (14 * taps + scaler_.bytes());
  }

  [[nodiscard]] std::string write(Unit& unit, const Operands& operands, const Loop& loop) const {
    const ConvLayer& layer = *layer_;
    Specialization call("kernels/scalar/depthwise.h", "scalar_depthwise");
    scaler_.describe(call, "scaler");
    return call.set("columns", columns_)
        .set("kernel_rows", layer.op.rows.kernel)
        .set("inputs", layer.op.in_channels)
        .set("copies", layer.group_outputs)
        .set("x_size", layer.x_size)
        .set("w_size", layer.w_size)
        .set("phases", phases_)
        .set("stride", stride_)
        .set("unroll", loop.unroll)
        .set("edge", loop.edge)
        .set("is_checked", loop.is_checked ? 1 : 0)
        .read(operands.input(0))
        .read(operands.input(1))
        .read(unit.constant(scaler_.channels(layer)))
        .read(unit.constant(pad_pixel(layer)))
        .write(operands.outputs[0])
        .call(unit, code_bytes(loop));
  }

  const Core* core_;
  SharedLayer layer_;
  lir::Window columns_;
  Scaler scaler_;
  int64_t phases_;
  int64_t stride_;
};

}  // namespace

void offer_depthwise(const Core& core, const SharedLayer& layer, std::vector<Kernel>& kernels) {
  if (layer->group_inputs > 1 || layer->depth > kMostTaps) return;
  const Depthwise depthwise(core, layer);
  for (const Loop& loop : depthwise.loops()) kernels.push_back(depthwise.kernel(loop));
}

}  // namespace itc::c::scalar
