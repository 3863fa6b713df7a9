#include "export/c/targets/strip.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "export/c/targets/specialization.hpp"
#include "ir/whole_numbers.hpp"

namespace itc::c {

Strip::Strip(const ConvLayer& layer, const lir::Window& columns, int64_t extra_rows)
    : layer(layer),
      columns(columns),
      kernel_rows(layer.op.rows.kernel + extra_rows),
      column_step(columns.kernel == 1 ? columns.stride : columns.dilation),
      phases(column_step / std::gcd(columns.stride, column_step)),
      stride(columns.stride / std::gcd(columns.stride, column_step)) {}

int64_t Strip::padded_columns() const {
  const lir::Window& w = columns;
  const int64_t after = (w.output - 1) * w.stride - w.pad_before + (w.kernel - 1) * w.dilation + 1 - w.input;
  return std::max<int64_t>(w.pad_before, 0) + std::max<int64_t>(after, 0);
}

int64_t Strip::phase_pixels(int64_t phase) const {
  return divide_up(std::max<int64_t>(columns.output - phase, 0), phases);
}

int64_t Strip::single_pixels(int64_t tile_pixels) const {
  int64_t count = 0;
  for (int64_t phase = 0; phase < phases; ++phase) count += phase_pixels(phase) % tile_pixels;
  return count;
}

int64_t StripDriver::strips() const { return strip.phases * divide_up(strip.phase_pixels(0), segment); }

double StripDriver::cycles() const {
  const int64_t calls = strips() + strip.padded_columns();
  const int64_t columns = strip.columns.output * strip.stride + strips() * (strip.columns.kernel - strip.stride);
  return static_cast<double>(30 + 30 * calls) + gather.cycles(calls, columns);
}

int64_t StripDriver::code_bytes() const {
  const auto cost = [](bool is_needed, int64_t bytes) { return is_needed ? bytes : 0; };
  return 64 + cost(strip.padded_columns() > 0, 112) + cost(strip.single_pixels(tile_pixels) > 0, 48) +
         cost(strips() > 1, 64) + cost(strip.layer.op.groups > 1, 72) + cost(strip.phases > 1, 96);
}

int64_t StripDriver::lead() const {
  // A segment's inputs are all in the strip before its outputs are written.
  int64_t lead = 0;
  for (int64_t done = segment; done < strip.columns.output; done += segment) {
    const int64_t unread = std::max<int64_t>(done * strip.columns.stride - strip.columns.pad_before, 0);
    lead = std::max(lead, done * strip.y_pixel_bytes() - unread * strip.layer.op.in_channels * strip.layer.x_size);
  }
  return lead;
}

std::string StripDriver::write(Unit& unit, const Operands& operands, const std::string& rows,
                               const std::vector<int32_t>& weights, const std::string& tiles,
                               const std::string& singles) const {
  const ConvLayer& layer = strip.layer;
  const bool is_padded = strip.padded_columns() > 0;
  return Specialization("kernels/strip.h", "strip_conv")
      .set("columns", strip.columns)
      .set("kernel_rows", strip.kernel_rows)
      .set("is_padded", is_padded ? 1 : 0)
      .set("groups", layer.op.groups)
      .set("x_group_bytes", layer.group_inputs * layer.x_size)
      .set("y_group_bytes", layer.group_outputs * layer.y_size)
      .set("w_group_bytes", layer.op.groups > 1 ? 4 * std::ssize(weights) / layer.op.groups : 0)
      .set("column_step", strip.column_step)
      .set("phases", strip.phases)
      .set("stride", strip.stride)
      .set("column_bytes", strip.column_bytes)
      .set("segment", segment)
      .set("tile_pixels", tile_pixels)
      .pass("const void *const *", rows)
      .read(unit.constant(weights))
      .read(is_padded ? unit.constant(pad_pixel(layer)) : "NULL")
      .write(operands.outputs[0])
      .write(operands.scratch)
      .fix(is_padded ? fmt::format("(const void *[{}]){{0}}", strip.kernel_rows) : "NULL")
      .fix(gather.code().define(unit, "gather", {"const void *const *", "int32_t", "void *", "int32_t"}))
      .fix(tiles)
      .fix(singles)
      .call(unit, code_bytes());
}

std::string define_tiles(Unit& unit, const Listing& code) {
  return code.define(unit, "tiles", {"const void *", "const void *", "void *", "int32_t"});
}

void offer_segments(const StripConv& conv, std::vector<Kernel>& kernels) {
  const ConvLayer& layer = *conv.layer;
  const Strip& strip = conv.strip;
  const int64_t singles = strip.single_pixels(conv.tile_pixels);
  const int64_t rows = layer.op.groups * (conv.flat ? 1 : layer.op.batch * layer.op.rows.output);
  const int64_t longest = strip.phase_pixels(0);
  for (const int64_t tile_count : {1, 4, 12, 32}) {
    const StripDriver driver{strip, conv.gather, std::min(tile_count * conv.tile_pixels, longest), conv.tile_pixels};
    const auto write = [conv, driver, singles](Unit& unit, const Operands& operands) {
      const std::string tiles = define_tiles(unit, conv.tiles.code());
      const std::string rest = singles > 0 ? define_tiles(unit, conv.singles.code()) : "NULL";
      return (conv.flat ? fmt::format("const void *x = {};\n", operands.input(0)) : "") +
             driver.write(unit, operands, conv.flat ? "&x" : operands.input(0), conv.pack(), tiles, rest);
    };
    const int64_t calls = driver.strips();
    const double cycles = driver.cycles() +
                          conv.tiles.cycles(calls, (strip.columns.output - singles) / conv.tile_pixels) +
                          conv.singles.cycles(singles > 0 ? strip.phases : 0, singles);
    Kernel kernel{.rows = conv.flat ? 0 : 1,
                  .reads_pad_rows = true,
                  .cycles = std::llround(cycles * static_cast<double>(rows)),
                  .flash_bytes = conv.weight_bytes + driver.code_bytes() + conv.gather.code().bytes() +
                                 conv.tiles.code().bytes() + (singles > 0 ? conv.singles.code().bytes() : 0),
                  .scratch_bytes = strip.bytes(driver.segment),
                  .stack_bytes = conv.tiles.code().stack_bytes() + driver.stack_bytes(),
                  .write = write};
    const bool is_one_row = conv.flat || layer.op.batch * layer.op.rows.input * layer.op.rows.output == 1;
    if (is_one_row && layer.op.groups * strip.phases == 1) kernel.lead = driver.lead();
    kernels.push_back(std::move(kernel));
    if (driver.segment == longest) break;
  }
}

}  // namespace itc::c
