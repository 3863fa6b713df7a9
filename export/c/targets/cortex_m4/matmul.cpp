#include <algorithm>
#include <cmath>

#include "export/c/portable.hpp"
#include "export/c/targets/cortex_m4/kernels.hpp"
#include "export/c/targets/cortex_m4/tile_loop.hpp"
#include "export/c/targets/layer_facts.hpp"
#include "export/c/text.hpp"
#include "export/c/whole_numbers.hpp"
#include "ir/lir/elements.hpp"

namespace itc::c::m4 {
namespace {

/// As in kernels/cortex_m4/matmul.h.
constexpr int64_t kStripRows = 8;

constexpr int64_t kDriverBytes = 900;
constexpr double kCyclesToPack = 6;

void offer_band(const Site& site, const Tile& tile, int64_t width, std::vector<Kernel>& kernels) {
  const auto& op = std::get<lir::MatMul>(site.node.op);
  const int y_size = lir::element_size(site.output());
  const TileLoop::Output output{Requantizer(op.shift, site.output()), width, y_size, op.columns * y_size};
  const TileLoop tiles(tile, output);
  const TileLoop singles(
      {tile.format, 1, tile.channels, tile.steps, tile.pixel_bytes, TileLoop::kTailUnroll, tile.total_factor}, output);
  const int64_t odd = op.rows % 2;
  const double band_cycles = kCyclesToPack * static_cast<double>((width + op.rows) * (op.depth + 3)) +
                             tiles.cycles(divide_up(op.rows, kStripRows), op.rows / 2) + singles.cycles(odd, odd);
  const auto write = [=](Unit& unit, const Operands& operands) {
    lir::KernelCall call = lir::portable_calls(site.program, site.node).front();
    call.header = "kernels/cortex_m4/matmul.h";
    unit.include(call.header);
    const std::string text =
        fill_template("cortex_m4_matmul", {{"width", fmt::to_string(width)},
                                           {"wide", tile.format.wide ? "1" : "0"},
                                           {"rounding", fmt::to_string(output.requantizer.offset())},
                                           {"tiles", tiles.define(unit)},
                                           {"singles", odd != 0 ? singles.define(unit) : "NULL"}});
    call.kernel = unit.define("matmul_on_tiles", text, 0).substr(std::string_view("itc_").size());
    return write_call(unit, site, operands, call, kDriverBytes);
  };
  kernels.push_back({.cycles = std::llround(band_cycles) * divide_up(op.columns, width) * element_count(op.batch),
                     .flash_bytes = kDriverBytes + tiles.assembler().bytes() + odd * singles.assembler().bytes(),
                     .scratch_bytes = 4 + 8 * width + (width + std::min(kStripRows, op.rows)) * tile.pixel_bytes,
                     .stack_bytes = 160 + tiles.assembler().stack_bytes(),
                     .write = write});
}

}  // namespace

void offer_matmul(const Site& site, std::vector<Kernel>& kernels) {
  const auto* op = std::get_if<lir::MatMul>(&site.node.op);
  if (op == nullptr || op->columns == 1 || !Requantizer(op->shift, site.output()).is_possible()) return;
  if (site.input(0).type() == lir::Type::Int32 || site.input(1).type() == lir::Type::Int32) return;
  const int64_t steps = divide_up(op->depth, 2);
  Tile tile{{}, 2, 4, steps, 4 * steps};
  if (!fits_tiles(site)) tile = {{.wide = true}, 2, 2, steps, 4 * steps + 4, 16, -site.input(1).quantizer.zero_point};
  if (!tile.is_possible() || (op->columns + tile.channels) * lir::element_size(site.output()) > kLargestOffset) return;
  for (int64_t bands = 1; bands == 1 || 8 * bands <= op->columns; bands *= 2) {
    offer_band(site, tile, divide_up(op->columns, bands), kernels);
  }
}

}  // namespace itc::c::m4
