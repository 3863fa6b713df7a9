#include "export/c/targets/cortex_m4/strip.hpp"

#include <algorithm>

#include "export/c/whole_numbers.hpp"

namespace itc::c::m4 {
namespace {

using enum Reg;

/// r0 to r2 point into rows, r3 into the strip, and r4 to r7 carry data.
constexpr Reg kTo = R3;
constexpr Reg kSpare = R8;
constexpr Reg kColumnsLeft = R9;
constexpr Reg kChunksLeft = R10;
constexpr Reg kPassesLeft = R11;
constexpr int64_t kChunkChannels = 32;

/// A word or a single element, from one of the rows.
struct Move {
  Reg row = R0;
  int64_t from = 0;
  int64_t to = 0;
  int size = 4;
};

void list_moves(std::vector<Move>& moves, Reg row, int64_t channels, int x_size, int64_t to, bool by_words) {
  const int64_t per_word = 4 / x_size;
  for (int64_t c = 0; c < channels;) {
    const bool is_word = by_words && c + per_word <= channels;
    moves.push_back({row, c * x_size, to + 2 * c, is_word ? 4 : x_size});
    c += is_word ? per_word : 1;
  }
}

void write_moves(Assembler& a, const std::vector<Move>& moves, int x_size) {
  LoadQueue loads(a, registers(4, 4));
  for (const Move& move : moves) loads.queue(move.row, move.from, move.size);
  for (size_t i = 0; i < moves.size(); ++i) {
    const Reg value = loads.get(i);
    if (moves[i].size == 4 && x_size == 1) {
      a.op("sxtb16 {}, {}, ror #8", kSpare, value);
      a.op("sxtb16 {0}, {0}", value);
      a.store(kSpare, kTo, moves[i].to + 4);
    }
    a.store(value, kTo, moves[i].to, std::max(moves[i].size, 2));
    loads.release(i);
  }
}

}  // namespace

WideStrip::WideStrip(const ConvLayer& layer, const lir::Window& columns, int64_t extra_rows)
    : Strip(layer, columns, extra_rows),
      row_elements(layer.group_inputs < 4 ? layer.group_inputs : round_up(layer.group_inputs, 2)),
      column_elements(kernel_rows * row_elements) {
  // Each window starts on a word.
  column_elements += stride * column_elements % 2;
  column_bytes = 2 * column_elements;
  slack_bytes = 2;
}

std::optional<int64_t> WideStrip::weight_index(int64_t element) const {
  const int64_t column = element / column_elements;
  const int64_t row = element % column_elements / row_elements;
  int64_t channel = element % column_elements % row_elements;
  if (column >= columns.kernel || row >= layer.op.rows.kernel || channel >= layer.group_inputs) return {};
  // SXTB16 turns four bytes into the even ones and the odd ones.
  const bool is_in_word = layer.x_size == 1 && channel < layer.group_inputs / 4 * 4;
  if (is_in_word && (channel % 4 == 1 || channel % 4 == 2)) channel ^= 3;
  return (row * columns.kernel + column) * layer.group_inputs + channel;
}

Assembler WideStrip::write_gather(double count) const {
  const int64_t channels = layer.group_inputs;
  int rows_per_pass = 3;
  while (rows_per_pass > 1 && (kernel_rows % rows_per_pass != 0 || channels > 16)) --rows_per_pass;
  const int64_t chunks = channels > 2 * kChunkChannels ? channels / kChunkChannels : 0;
  const int64_t chunked = chunks * kChunkChannels;
  const std::vector<Reg> rows = registers(0, rows_per_pass);

  Assembler a(4);
  for (int i = 0; i < 4; ++i) a.store(static_cast<Reg>(i), Sp, 4 * i);
  const auto write_column = [&] {
    std::vector<Move> moves;
    if (chunks > 0) {
      list_moves(moves, R0, kChunkChannels, layer.x_size, 0, true);
      a.set(kChunksLeft, chunks);
      const auto write_chunk = [&] {
        write_moves(a, moves, layer.x_size);
        a.add(R0, R0, kChunkChannels * layer.x_size);
        a.add(kTo, kTo, 2 * kChunkChannels);
      };
      a.loop(static_cast<double>(chunks), write_chunk, [&] { a.op("subs {0}, {0}, #1", kChunksLeft); });
      moves.clear();
    }
    for (int r = 0; r < rows_per_pass; ++r) {
      list_moves(moves, rows[r], channels - chunked, layer.x_size, 2 * r * row_elements, channels >= 4);
    }
    write_moves(a, moves, layer.x_size);
    for (const Reg row : rows) a.add(row, row, (column_step * layer.op.in_channels - chunked) * layer.x_size);
    a.add(kTo, kTo, 2 * (column_elements - chunked));
  };
  const auto write_pass = [&] {
    a.load(R4, Sp, 0);
    a.load(R5, Sp, 4);
    a.load(kTo, Sp, 8);
    a.load(kColumnsLeft, Sp, 12);
    for (int r = 0; r < rows_per_pass; ++r) a.load(rows[r], R4, 4 * r);
    for (const Reg row : rows) a.op("add {0}, {0}, r5", row);
    if (kernel_rows > rows_per_pass) {
      a.add(R4, R4, 4 * rows_per_pass);
      a.store(R4, Sp, 0);
      a.add(R4, kTo, 2 * rows_per_pass * row_elements);
      a.store(R4, Sp, 8);
    }
    a.loop(count, write_column, [&] { a.op("subs {0}, {0}, #1", kColumnsLeft); });
  };
  if (const int64_t passes = kernel_rows / rows_per_pass; passes > 1) {
    a.set(kPassesLeft, passes);
    a.loop(static_cast<double>(passes), write_pass, [&] { a.op("subs {0}, {0}, #1", kPassesLeft); });
  } else {
    write_pass();
  }
  return a;
}

}  // namespace itc::c::m4
