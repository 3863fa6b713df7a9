#include "export/c/targets/cortex_m4/tile_loop.hpp"

#include <algorithm>

namespace itc::c::m4 {
namespace {

using enum Reg;

enum Slot : uint8_t { kFirstWeights = 0, kOutput = 4, kTilesLeft = 8, kOffset = 12, kLastOutput = 16, kLastInput = 20 };

}  // namespace

TileLoop::TileLoop(const Tile& tile, const Output& output) : tile_(tile), output_(output), a_(6) {
  // The offset is data, so that layers that differ only in their zero points share this code.
  a_.load(R4, R1, 0);
  a_.add(R1, R1, 4);
  a_.store(R1, Sp, kFirstWeights);
  a_.store(R2, Sp, kOutput);
  a_.store(R3, Sp, kTilesLeft);
  a_.store(R4, Sp, kOffset);
  call_cycles_ = a_.cycles();
  a_.loop(
      1, [&] { write_pixels(); },
      [&] {
        a_.op("subs r3, r3, #1");
        a_.store(R3, Sp, kTilesLeft);
      });
}

double TileLoop::cycles(int64_t calls, int64_t tiles) const {
  return call_cycles_ * static_cast<double>(calls) + (a_.cycles() - call_cycles_ + 2) * static_cast<double>(tiles);
}

std::string TileLoop::define(Unit& unit) const {
  return a_.define(unit, "tiles", {"const void *", "const void *", "void *", "int32_t"});
}

void TileLoop::write_pixels() {
  const int64_t blocks = output_.channels / tile_.channels;
  const int64_t block_bytes = tile_.channels * output_.size;
  if (blocks > 1) {
    a_.add(R2, R2, blocks * block_bytes);
    a_.store(R2, Sp, kLastOutput);
    Reg y = R2;
    Reg last = R2;
    a_.loop(
        static_cast<double>(blocks), [&] { std::tie(y, last) = write_block(tile_, true); },
        [&] { a_.op("cmp {}, {}", y, last); });
  } else if (blocks == 1) {
    write_block(tile_, false);
  }
  if (const int64_t rest = output_.channels % tile_.channels; rest > 0) {
    Tile tail = tile_;
    tail.channels = static_cast<int>(rest);
    if (blocks > 2) tail.unroll = std::min(tail.unroll, kTailUnroll);
    write_block(tail, false);
  }
  a_.load(R2, Sp, kOutput);
  a_.load(Tile::kWeights, Sp, kFirstWeights);
  a_.load(R3, Sp, kTilesLeft);
  a_.add(Tile::kInputs, Tile::kInputs, tile_.pixels * tile_.pixel_bytes);
  a_.add(R2, R2, tile_.pixels * output_.pixel_bytes - output_.channels * output_.size);
  a_.store(R2, Sp, kOutput);
}

std::pair<Reg, Reg> TileLoop::write_block(const Tile& tile, bool in_loop) {
  int64_t offset = tile.write_sums(a_, true, kLastInput);
  if (output_.extra_steps > 0) offset = tile.write_extra_steps(a_, offset, output_.extra_steps * tile.channels);
  tile.write_separation(a_);

  std::vector<Reg> free = tile.spare_registers();
  const Reg spare = free.back();
  if (tile.format.wide || output_.requantizer.needs_spare()) free.pop_back();
  LoadQueue loads(a_, free);
  const LoadQueue::Id y = loads.queue(Sp, kOutput);
  const LoadQueue::Id rounding = loads.queue(Sp, kOffset);
  for (int c = 0; c < tile.channels; ++c) loads.queue(Tile::kWeights, offset + 4 * c);
  const LoadQueue::Id last = in_loop ? loads.queue(Sp, kLastOutput) : y;
  for (int c = 0; c < tile.channels; ++c) {
    const LoadQueue::Id multiplier = rounding + 1 + c;
    const Reg factor = loads.get(multiplier);
    for (int p = 0; p < tile.pixels; ++p) {
      const Reg sum = tile.sum(p, c);
      const int scale_bits = output_.multipliers_unscale ? 0 : tile.format.scale_bits(c);
      if (scale_bits > 0) a_.op("asr {0}, {0}, #{1}", sum, scale_bits);
      const Reg result = tile.sum(p, c, tile.format.sum_words() - 1);
      if (tile.format.wide) {
        output_.requantizer.write_wide(a_, sum, result, factor, loads.get(rounding), spare);
        loads.donate(result);
      } else {
        output_.requantizer.write(a_, sum, factor, loads.get(rounding), spare);
      }
      a_.store(result, loads.get(y), p * output_.pixel_bytes + c * output_.size, output_.size);
      loads.donate(sum);
    }
    loads.release(multiplier);
  }
  const Reg next = loads.get(y);
  const Reg end = loads.get(last);
  a_.add(Tile::kWeights, Tile::kWeights, offset + 4 * tile.channels);
  a_.add(next, next, tile.channels * output_.size);
  a_.store(next, Sp, kOutput);
  return {next, end};
}

}  // namespace itc::c::m4
