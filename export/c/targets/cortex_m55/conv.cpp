#include <cmath>

#include "export/c/targets/cortex_m55/kernels.hpp"
#include "export/c/targets/cortex_m55/tile.hpp"
#include "export/c/targets/strip.hpp"

namespace itc::c::m55 {
namespace {

using enum Reg;

constexpr int64_t kChunkBytes = 128;
constexpr int64_t kLargestPostIndex = 255;

/// Copies `bytes` from r4 to r5, and moves both on by their steps.
void write_copy(Assembler& a, int64_t bytes, int64_t from_step, int64_t to_step) {
  if (bytes <= 4) {
    if (bytes == 3) {
      a.load(R6, R4, 2, 1);
      a.store(R6, R5, 2, 1);
    }
    const std::string_view suffix = bytes == 1 ? "b" : bytes == 4 ? "" : "h";
    for (const auto& [access, pointer, step] : {std::tuple("ldr", R4, from_step), {"str", R5, to_step}}) {
      a.op("{}{} r6, [{}], #{}", access, suffix, pointer, std::min(step, kLargestPostIndex));
      a.add(pointer, pointer, std::max<int64_t>(step - kLargestPostIndex, 0));
    }
    return;
  }
  Cursor from(a, R4);
  Cursor to(a, R5);
  const auto copy = [&](int64_t count) {
    for (int64_t at = 0; at < count; at += 16) {
      const std::string source = from.at(at, 1);
      const std::string destination = to.at(at, 1);
      const auto move = [&, suffix = at + 16 > count ? "t" : ""] {
        a.op("vldrb{}.u8 q0, {}", suffix, source);
        a.op("vstrb{}.8 q0, {}", suffix, destination);
      };
      at + 16 > count ? a.predicated(move) : move();
    }
  };
  const int64_t chunks = bytes < 2 * kChunkBytes ? 0 : bytes / kChunkBytes;
  a.repeat_with(R6, chunks, [&] {
    copy(kChunkBytes);
    from.restart_at(kChunkBytes);
    to.restart_at(kChunkBytes);
  });
  copy(bytes - chunks * kChunkBytes);
  from.move_to(from_step - chunks * kChunkBytes);
  to.move_to(to_step - chunks * kChunkBytes);
}

/// A column of the strip is [kernel row][channel]. The estimate is for this many columns.
Listing write_gather(const Strip& strip, double columns) {
  const ConvLayer& layer = strip.layer;
  const int64_t bytes = layer.group_inputs * layer.x_size;
  Assembler a(0, false);
  if (bytes > 4 && bytes % 16 != 0) a.predicate_on(bytes % 16, R4);
  a.repeat_with(R7, strip.kernel_rows, [&] {
    a.op("ldr r4, [r0], #4");
    a.op("add r4, r4, r1");
    a.add(R5, R2, 0);
    a.add(R2, R2, bytes);
    a.add(Lr, R3, 0);
    a.loop_on_lr(columns, [&] {
      write_copy(a, bytes, strip.column_step * layer.op.in_channels * layer.x_size, strip.column_bytes);
    });
  });
  return a.finish();
}

void offer_strip(const SharedLayer& layer, const Requantizer& requantizer, Tile tile, std::vector<Kernel>& kernels) {
  Strip strip(*layer, layer->op.columns);
  const int64_t elements = strip.kernel_rows * layer->group_inputs;
  // Unaligned vectors take longer to load, but not as long as one more step.
  const int64_t aligned = round_up(elements * layer->x_size, 4) / layer->x_size;
  const auto depth_with = [&](int64_t column) { return (strip.columns.kernel - 1) * column + elements; };
  const int64_t column = divide_up(depth_with(aligned), tile.lanes()) == tile.steps() ? aligned : elements;
  strip.column_bytes = column * layer->x_size;
  tile.depth = depth_with(column);
  tile.x_pixel_bytes = strip.pixel_bytes();
  tile.x_is_aligned = tile.x_pixel_bytes % 4 == 0;
  tile.y_pixel_bytes = strip.y_pixel_bytes();
  const auto pack = [layer, tile, column] {
    const auto index = [&](int64_t element) -> std::optional<int64_t> {
      const auto [row, input] = std::div(element % column, layer->group_inputs);
      if (row >= layer->op.rows.kernel) return {};
      return (row * layer->op.columns.kernel + element / column) * layer->group_inputs + input;
    };
    std::vector<int32_t> words;
    for (int64_t group = 0; group < layer->op.groups; ++group) tile.pack(words, *layer, group * tile.outputs, index);
    return words;
  };
  offer_segments({.layer = layer,
                  .strip = strip,
                  .tile_pixels = tile.pixels,
                  .gather = {write_gather(strip, 1), write_gather(strip, 0).cycles()},
                  .tiles = tile.write(requantizer),
                  .singles = strip.single_pixels(tile.pixels) > 0 ? tile.single().write(requantizer) : Routine(),
                  .weight_bytes = layer->op.groups * tile.blocks() * tile.block_bytes(),
                  .pack = pack},
                 kernels);
}

/// Whether each window is one run of the input's elements.
bool needs_no_strip(const lir::Conv& op) {
  return op.groups == 1 && op.rows.kernel == 1 && (op.columns.kernel == 1 || op.columns.dilation == 1) &&
         op.columns.pad_before == 0 && !is_padded(op.columns);
}

/// A pointwise layer may be `flat`, with all its pixels as one row.
void offer_direct(const SharedLayer& layer, const Requantizer& requantizer, Tile tile, bool flat,
                  std::vector<Kernel>& kernels) {
  const lir::Conv& op = layer->op;
  const lir::Window columns = flat ? flat_columns(op) : op.columns;
  const int64_t x_bytes = op.in_channels * layer->x_size;
  tile.x_pixel_bytes = columns.stride * x_bytes;
  tile.y_pixel_bytes = op.out_channels * layer->y_size;
  tile.x_is_aligned = x_bytes % 4 == 0;
  const auto [whole, rest] = std::div(columns.output, int64_t{tile.pixels});
  const Routine tiles = tile.write(requantizer);
  const Routine singles = rest > 0 ? tile.single().write(requantizer) : Routine();
  const auto write = [=](Unit& unit, const Operands& operands) {
    std::vector<int32_t> words;
    tile.pack(words, *layer, 0, [](int64_t element) { return element; });
    const auto call = [&](const Routine& routine, int64_t first, int64_t count) {
      return fmt::format("{}((const char *){}{} + {}, {}, (char *){} + {}, {});\n", define_tiles(unit, routine.code()),
                         operands.input(0), flat ? "" : "[0]", first * tile.x_pixel_bytes, unit.constant(words),
                         operands.outputs[0], first * tile.y_pixel_bytes, count);
    };
    const std::string statement = call(tiles, 0, whole);
    return rest > 0 ? statement + call(singles, columns.output - rest, rest) : statement;
  };
  const double cycles = tiles.cycles(1, whole) + singles.cycles(rest, rest);
  Kernel kernel{.rows = flat ? 0 : 1,
                .reads_pad_rows = true,
                .cycles = std::llround(cycles) * (flat ? 1 : op.batch * op.rows.output),
                .flash_bytes =
                    tile.blocks() * tile.block_bytes() + tiles.code().bytes() + (rest > 0 ? singles.code().bytes() : 0),
                .stack_bytes = tiles.code().stack_bytes(),
                .write = write};
  if (flat) {
    // A tile reads its inputs until it has written all its outputs.
    kernel.lead = tile.pixels * tile.y_pixel_bytes +
                  std::max<int64_t>(tile.y_pixel_bytes - x_bytes, 0) * (columns.output - tile.pixels);
  }
  kernels.push_back(std::move(kernel));
}

/// Two pixels share the loads of weights, and a lone pixel shares its own among more channels.
Tile shaped(Tile tile, int64_t pixels) {
  if (pixels > 1) return tile;
  tile.pixels = 1;
  if (round_up(tile.outputs, 8) == round_up(tile.outputs, 4) && tile.outputs >= 8) tile.channels = 8;
  return tile;
}

}  // namespace

void offer_conv(const SharedLayer& layer, const Requantizer& requantizer, std::vector<Kernel>& kernels) {
  const lir::Conv& op = layer->op;
  std::vector<int> widths = {layer->weight_bits <= 8 ? 8 : 16};
  if (layer->weight_bits <= 4) widths.push_back(layer->weight_bits <= 2 ? 2 : 4);
  for (const int bits : widths) {
    for (const int64_t unroll : {3, 9}) {
      const Tile tile{.depth = layer->depth,
                      .x_size = layer->x_size,
                      .weight_bits = bits,
                      .unroll = unroll,
                      .outputs = layer->group_outputs};
      if (!needs_no_strip(op)) {
        offer_strip(layer, requantizer, shaped(tile, Strip(*layer, op.columns).phase_pixels(0)), kernels);
      } else if (!layer->is_pointwise() || op.rows.output > 1) {
        offer_direct(layer, requantizer, shaped(tile, op.columns.output), false, kernels);
      }
      if (needs_no_strip(op) && layer->is_pointwise()) {
        offer_direct(layer, requantizer, shaped(tile, flat_columns(op).output), true, kernels);
      }
      if (tile.steps() <= unroll) break;
    }
  }
}

}  // namespace itc::c::m55
