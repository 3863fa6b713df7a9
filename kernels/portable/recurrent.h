#ifndef ITC_RECURRENT_H
#define ITC_RECURRENT_H

/* One direction of an LSTM or a GRU. For a GRU, `first_c` and `c` are null. */

#include "kernels/portable/dot.h"

typedef struct {
  int32_t steps, batch, hidden, reverse, w_size, bias_size, shift, hidden_bits, cell_bits, gate_bits;
} itc_recurrent_params;

ITC_INLINE int16_t itc_saturate(int64_t value) { return (int16_t)itc_clamp(value, INT16_MIN, INT16_MAX); }

ITC_KERNEL int64_t itc_sigmoid(const int16_t* table, int64_t value) {
  return itc_interpolate(table, 2, (uint32_t)(itc_saturate(value) + 32768), 6);
}

ITC_INLINE int64_t itc_tanh(const int16_t* table, int64_t value) { return 2 * itc_sigmoid(table, 2 * value) - 32768; }

/* `x` and `q` point at one unit's first gate: the input's share and the state's. Returns h. */
ITC_INLINE int16_t itc_lstm_unit(const itc_recurrent_params* p, const int16_t* table, const itc_i16* x,
                                 const itc_i16* q, itc_i16* c) {
  const int32_t n = p->hidden;
  const int64_t i = itc_sigmoid(table, x[0] + q[0]), f = itc_sigmoid(table, x[n] + q[n]);
  const int64_t g = itc_tanh(table, x[2 * n] + q[2 * n]), o = itc_sigmoid(table, x[3 * n] + q[3 * n]);
  *c = itc_saturate(itc_round_shift(f * *c * (1 << (15 - p->cell_bits)) + i * g, 30 - p->cell_bits));
  const int64_t squashed = itc_tanh(table, itc_round_shift((int64_t)*c * (1 << p->gate_bits), p->cell_bits));
  return itc_saturate(itc_round_shift(o * squashed, 30 - p->hidden_bits));
}

ITC_INLINE int16_t itc_gru_unit(const itc_recurrent_params* p, const int16_t* table, const itc_i16* x, const itc_i16* q,
                                int32_t h) {
  const int32_t n = p->hidden;
  const int64_t r = itc_sigmoid(table, x[0] + q[0]), z = itc_sigmoid(table, x[n] + q[n]);
  const int64_t fresh = itc_tanh(table, x[2 * n] + itc_round_shift(r * q[2 * n], 15));
  return itc_saturate(itc_round_shift(z * h * (1 << (15 - p->hidden_bits)) + (32768 - z) * fresh, 30 - p->hidden_bits));
}

/* The scratch holds the state's share of each gate, at 16 bits. */
ITC_KERNEL void itc_recurrent(const itc_recurrent_params* p, const itc_i16* x, const void* w, const int16_t* table,
                              const itc_i16* first_h, const itc_i16* first_c, const void* bias,
                              const int32_t* multiplier, itc_i16* y, itc_i16* c, void* scratch) {
  const int32_t n = p->hidden, gates = (c ? 4 : 3) * n;
  itc_i16* q = (itc_i16*)scratch;
  if (c) itc_copy_bytes(c, first_c, 2 * p->batch * n);
  for (int32_t b = 0; b < p->batch; ++b) {
    const itc_i16* h = first_h + b * n;
    for (int32_t step = 0; step < p->steps; ++step) {
      const int32_t row = (p->reverse ? p->steps - 1 - step : step) * p->batch + b;
      for (int32_t g = 0; g < gates; g += 4) {
        int64_t sums[4];
        itc_dot4(h, 2, itc_at(w, p->w_size, g * n), p->w_size, n, gates - g, n, sums);
        for (int32_t k = 0; k < itc_min(4, gates - g); ++k) {
          const int64_t sum = sums[k] + itc_load_wide(bias, p->bias_size, g + k);
          q[g + k] = itc_saturate(itc_round_shift(sum * multiplier[g + k], p->shift));
        }
      }
      for (int32_t u = 0; u < n; ++u) {
        const itc_i16* unit = x + row * gates + u;
        y[row * n + u] =
            c ? itc_lstm_unit(p, table, unit, q + u, c + b * n + u) : itc_gru_unit(p, table, unit, q + u, h[u]);
      }
      h = y + row * n;
    }
  }
}

#endif
