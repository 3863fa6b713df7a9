#ifndef ITC_RECURRENT_STEPS_H
#define ITC_RECURRENT_STEPS_H

/* One direction of an LSTM or a GRU, around a target's own linear layer from the state to its share of the gates. */

#include "kernels/portable/recurrent.h"

typedef void itc_state_product(const void* h, void* q, void* scratch);

/* The state's share of the gates follows the product's own `product_bytes` of scratch. */
ITC_INLINE void itc_recurrent_steps(const itc_recurrent_params* p, const itc_i16* x, const int16_t* table,
                                    const itc_i16* first_h, const itc_i16* first_c, itc_i16* y, itc_i16* c,
                                    void* scratch, int32_t product_bytes, itc_state_product* product) {
  const int32_t n = p->hidden;
  itc_i16* q = (itc_i16*)itc_at_mutable(scratch, 1, product_bytes);
  if (c) itc_copy_bytes(c, first_c, 2 * p->batch * n);
  for (int32_t b = 0; b < p->batch; ++b) {
    const itc_i16* h = first_h + b * n;
    for (int32_t step = 0; step < p->steps; ++step) {
      const int32_t row = (p->reverse ? p->steps - 1 - step : step) * p->batch + b;
      const itc_i16* gates = x + row * (c ? 4 : 3) * n;
      product(h, q, scratch);
      for (int32_t u = 0; u < n; ++u) {
        y[row * n + u] = c ? itc_lstm_unit(p, table, gates + u, q + u, c + b * n + u)
                           : itc_gru_unit(p, table, gates + u, q + u, h[u]);
      }
      h = y + row * n;
    }
  }
}

#endif
