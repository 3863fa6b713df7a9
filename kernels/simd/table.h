#ifndef ITC_SIMD_TABLE_H
#define ITC_SIMD_TABLE_H

/* Tables. For an 8-bit x the table has an entry for each unsigned byte: of 1 byte for an 8-bit y, else of 4. For a
 * wider x it has 16-bit entries, and one to spare. */

#include "kernels/simd/lanes.h"
#include "kernels/simd/params.h"

ITC_VECTOR_INLINE itc_vector itc_read_table(const itc_simd_table_params* p, const void* table, itc_vector x) {
  if (p->x_size == 1) return itc_lookup((const int32_t*)table, x & 255);
  const itc_vector position = itc_min_lanes(itc_max_lanes(x, itc_splat(p->first)), itc_splat(p->last)) - p->first;
  const itc_vector pair = itc_gather_pairs((const int16_t*)table, position >> p->step_bits);
  const itc_vector low = ((pair & 0xFFFF) ^ 0x8000) - 0x8000;
  const int32_t step = 1 << p->step_bits;
  return low + ((((pair >> 16) - low) * (position & (step - 1)) + step / 2) >> p->step_bits);
}

ITC_VECTOR_INLINE void itc_simd_table(const itc_simd_table_params* params, const void* x, const void* table, void* y) {
  const itc_simd_table_params p = *params;
  if (p.x_size == 1 && p.y_size == 1) {
    ITC_FOR_STEPS(p.count, ITC_VECTOR_BYTES, {
      const itc_vector index = itc_load_bytes((const char*)x + i, count);
      itc_store_bytes((char*)y + i, itc_lookup_bytes((const int8_t*)table, index), count);
    });
    return;
  }
  ITC_FOR_LANES(p.count, itc_store_lanes(y, p.y_size, i,
                                         itc_read_table(&p, table, itc_load_lanes(x, p.x_size, i, count)), count));
}

#endif
