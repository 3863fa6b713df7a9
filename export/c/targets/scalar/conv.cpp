#include <algorithm>
#include <cmath>
#include <numeric>

#include "export/c/targets/layer_facts.hpp"
#include "export/c/targets/scalar/kernels.hpp"
#include "export/c/targets/scalar/tiling.hpp"

namespace itc::c::scalar {
namespace {

constexpr int64_t kLongestRun = 16;

/// Windows are staged as [column][row][channel]. A woven column ends in a gap if its length is odd.
int64_t column_elements(const ConvLayer& layer, const Tile& tile) {
  return round_up(layer.op.rows.kernel * layer.group_inputs, tile.weave);
}

int32_t staged_weight(const ConvLayer& layer, const Tile& tile, int64_t channel, int64_t element) {
  const auto [column, place] = std::div(element, column_elements(layer, tile));
  const auto [row, input] = std::div(place, layer.group_inputs);
  return row < layer.op.rows.kernel ? layer.weight(channel, row, column, input) : 0;
}

/// For each of the core's spans: the outliers of a group, on average and rounded up.
std::vector<int64_t> outliers_per_group(const Core& core, const ConvLayer& layer) {
  const Tile& tile = core.paired_tiles.front();
  std::vector<int64_t> counts =
      count_outliers(core.spans, layer.op.out_channels, layer.op.columns.kernel * column_elements(layer, tile),
                     [&](int64_t c, int64_t element) { return staged_weight(layer, tile, c, element); });
  for (int64_t& count : counts) count = divide_up(count, layer.op.groups);
  return counts;
}

/// A layer with one tiling. `rows` is 0 for a pointwise layer that takes all its pixels as one row.
struct Design {
  const Core* core;
  SharedLayer layer;
  Tiling tiling;
  lir::Window columns;
  int64_t rows = 0;
  int64_t run = 1;

  [[nodiscard]] int64_t row_runs() const { return columns.output / run; }
  [[nodiscard]] int64_t last_rows() const { return rows == 0 ? 0 : layer->op.rows.output % rows; }

  [[nodiscard]] int64_t staged_elements() const {
    return ((run - 1) * columns.stride + columns.kernel) * column_elements(*layer, tiling.tile());
  }

  [[nodiscard]] int64_t cycles() const {
    const lir::Conv& op = layer->op;
    const Tile& tile = tiling.tile();
    const auto stagings_of = [&](int64_t count) { return divide_up(count * row_runs(), tile.pixels); };
    const int64_t stagings =
        rows == 0 ? stagings_of(1) : op.batch * (op.rows.output / rows * stagings_of(rows) + stagings_of(last_rows()));
    const int64_t per_word = staged_elements() * (3 * tile.lanes - 1) + staged_elements() / 2 +
                             staged_elements() / layer->group_inputs * 7 * tile.lanes + 12 * tile.lanes;
    const double each =
        core->cycles * static_cast<double>(per_word * tile.words()) + static_cast<double>(run) * tiling.cycles();
    return std::llround(each * static_cast<double>(stagings * op.groups));
  }

  [[nodiscard]] int64_t inlined_bytes() const {
    return tiling.inlined_bytes() + 520 + 24 * std::min<int64_t>(layer->op.rows.kernel * layer->group_inputs, 15);
  }

  [[nodiscard]] std::string write(Unit& unit, const Operands& operands) const {
    const ConvLayer& conv = *layer;
    Tiling::Constants constants;
    for (int64_t first = 0; first < conv.op.out_channels; first += conv.group_outputs) {
      tiling.pack([&](int64_t c, int64_t element) { return staged_weight(conv, tiling.tile(), first + c, element); },
                  constants);
    }
    const int pixels = tiling.tile().pixels;
    const bool is_ragged = std::max<int64_t>(rows, 1) * row_runs() % pixels + last_rows() * row_runs() % pixels > 0;
    Specialization call("kernels/scalar/conv.h", "scalar_conv");
    tiling.describe(call);
    call.set("columns", columns)
        .set("kernel_rows", conv.op.rows.kernel)
        .set("groups", conv.op.groups)
        .set("group_inputs", conv.group_inputs)
        .set("group_bytes", tiling.weight_bytes())
        .set("x_size", conv.x_size)
        .set("is_padded", is_padded(columns) ? 1 : 0)
        .set("run", run)
        .set("column_words", column_elements(conv, tiling.tile()) * tiling.tile().words())
        .set("is_ragged", is_ragged ? 1 : 0)
        .read(rows == 0 ? "&x" : operands.input(0));
    if (last_rows() > 0) {
      call.pass("int32_t", operands.row_count);
    } else {
      call.fix(fmt::to_string(std::max<int64_t>(rows, 1)));
    }
    call.read(unit.constant(constants.weights))
        .read(unit.constant(Scaler(*core, conv).channels(conv)))
        .read(constants.outliers.empty() ? "NULL" : unit.constant(constants.outliers))
        .read(is_padded(columns) ? unit.constant(pad_pixel(conv)) : "NULL")
        .write(operands.outputs[0])
        .write(operands.scratch)
        .fix(tiling.define_dot(unit))
        .fix(tiling.define_tail(unit));
    return (rows == 0 ? fmt::format("const void *x = {};\n", operands.input(0)) : "") +
           call.call(unit, inlined_bytes());
  }

  [[nodiscard]] Kernel kernel() const {
    const lir::Conv& op = layer->op;
    Kernel result{.rows = rows,
                  .reads_pad_rows = true,
                  .cycles = cycles(),
                  .flash_bytes = op.groups * (tiling.weight_bytes() + tiling.outlier_bytes()) + 8 * op.out_channels +
                                 tiling.assembly_bytes() + inlined_bytes(),
                  .scratch_bytes = tiling.sums_bytes() + staged_elements() * tiling.tile().step_bytes(),
                  .stack_bytes = kTileStackBytes,
                  .write = [*this](Unit& unit, const Operands& operands) { return write(unit, operands); }};
    if (rows == 0 && op.groups == 1) {
      // A tile's inputs are all staged before its outputs are written.
      const int64_t growth = op.out_channels * layer->y_size - op.in_channels * layer->x_size;
      result.lead = std::max<int64_t>(growth, 0) * (columns.output - 1);
    }
    return result;
  }
};

void offer_designs(const Core& core, const SharedLayer& layer, const Tiling& tiling, std::vector<Kernel>& kernels) {
  const lir::Conv& op = layer->op;
  if (layer->is_pointwise()) {
    kernels.push_back(Design{&core, layer, tiling, flat_columns(op)}.kernel());
    if (op.rows.output == 1) return;
  }
  const bool windows_overlap = op.columns.dilation == 1 && op.columns.kernel > op.columns.stride;
  for (int64_t run = 1; run <= (windows_overlap ? kLongestRun : 1); ++run) {
    if (op.columns.output % run != 0) continue;
    const int64_t pixels = tiling.tile().pixels;
    const int64_t filling_rows = std::min(pixels / std::gcd(pixels, op.columns.output / run), op.rows.output);
    kernels.push_back(Design{&core, layer, tiling, op.columns, 1, run}.kernel());
    if (filling_rows > 1) kernels.push_back(Design{&core, layer, tiling, op.columns, filling_rows, run}.kernel());
  }
}

}  // namespace

void offer_conv(const Core& core, const SharedLayer& layer, std::vector<Kernel>& kernels) {
  const Scaler scaler(core, *layer);
  const bool is_paired = layer->x_size == 1 && layer->weight_bits <= 8 && layer->depth < kDeepestPaired;
  const std::vector<int64_t> outliers = is_paired ? outliers_per_group(core, *layer) : std::vector<int64_t>{0};
  for (Tile tile : is_paired ? core.paired_tiles : core.plain_tiles) {
    tile.depth = layer->op.columns.kernel * column_elements(*layer, tile);
    for (const int bits : storage_bits(*layer)) {
      tile.weight_bits = bits;
      for (const int64_t unroll : {4, 12, 32}) {
        tile.unroll = unroll;
        std::optional<Tiling> best;
        for (size_t i = 0; i < outliers.size(); ++i) {
          tile.span = is_paired ? core.spans[i] : 1;
          if (best && tile.turn() > 2 * unroll) continue;
          const Tiling tiling(core, tile, layer->group_outputs, scaler, outliers[i]);
          if (!best || tiling.cycles() < best->cycles()) best = tiling;
        }
        offer_designs(core, layer, *best, kernels);
        if (unroll >= tile.depth) break;
      }
    }
  }
}

}  // namespace itc::c::scalar
