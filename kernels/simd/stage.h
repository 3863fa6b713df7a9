#ifndef ITC_SIMD_STAGE_H
#define ITC_SIMD_STAGE_H

/* Staging: copying elements into the lanes that itc_dot reads. A 16-bit element x goes as two planes of signed
 * bytes, with x = 256 * high + low + 128, or where lanes hold 16-bit elements, it may go whole. */

#include "kernels/simd/lanes.h"

/* The bytes that an element takes in a run of lanes. */
#define ITC_STAGED_SIZE (4 / ITC_DEPTH)

/* In place of a plane's number. */
#define ITC_WHOLE (-1)

/* One plane of `count` elements, plus an offset of 0 or 128. */
ITC_VECTOR_INLINE itc_vector itc_load_plane(const void* from, int32_t size, int32_t plane, int32_t count,
                                            int32_t offset) {
  itc_vector bytes = itc_load_bytes(from, count * size);
  if (size == 2) {
    const int32_t rest = 2 * count - ITC_VECTOR_BYTES;
    bytes = itc_split(bytes, rest > 0 ? itc_load_bytes((const char*)from + ITC_VECTOR_BYTES, rest) : bytes, plane);
  }
  return (offset != 0) != (size == 2 && plane == 0) ? bytes ^ itc_splat(~0x7F7F7F7F) : bytes;
}

/* Lanes that each hold one element from each of `live` rows. Their other bytes are arbitrary. */
ITC_VECTOR_INLINE void itc_interleave_rows(const void* const rows[4], int32_t live, int32_t size, int32_t plane,
                                           int32_t index, int32_t count, int32_t offset, itc_vector lanes[4]) {
  itc_vector bytes[4];
  bytes[0] = itc_load_plane(itc_at(rows[0], size, index), size, plane, count, offset);
  ITC_UNROLLED for (int32_t d = 1; d < 4; ++d) {
    bytes[d] =
        d < ITC_DEPTH && d < live ? itc_load_plane(itc_at(rows[d], size, index), size, plane, count, offset) : bytes[0];
  }
  itc_interleave(bytes, lanes);
}

#if ITC_DEPTH == 2
ITC_VECTOR_INLINE void itc_stage_whole(char* to, const void* const rows[4], int32_t live, int32_t index,
                                       int32_t count) {
  ITC_UNROLLED for (int32_t half = 0; half < 2; ++half) {
    const int32_t first = index + half * ITC_VECTOR_BYTES / 2, bytes = 2 * count - half * ITC_VECTOR_BYTES;
    if (bytes <= 0) continue;
    const itc_vector upper = itc_load_bytes(itc_at(rows[0], 2, first), bytes);
    if (live == 0) {
      itc_put_vector(to + 2 * first, 0, upper);
      continue;
    }
    itc_vector lanes[2];
    itc_interleave_halves(upper, live > 1 ? itc_load_bytes(itc_at(rows[1], 2, first), bytes) : upper, lanes);
    itc_put_vector(to + 4 * first, 0, lanes[0]);
    itc_put_vector(to + 4 * first, 1, lanes[1]);
  }
}
#endif

ITC_VECTOR_INLINE void itc_stage_vector(char* to, const void* const rows[4], int32_t live, int32_t size, int32_t plane,
                                        int32_t index, int32_t count, int32_t offset) {
#if ITC_DEPTH == 2
  if (plane == ITC_WHOLE) {
    itc_stage_whole(to, rows, live, index, count);
    return;
  }
#endif
  if (live == 0) {
    itc_store_staged(to + index * ITC_STAGED_SIZE,
                     itc_load_plane(itc_at(rows[0], size, index), size, plane, count, offset));
    return;
  }
  itc_vector lanes[4];
  itc_interleave_rows(rows, live, size, plane, index, count, offset, lanes);
  ITC_UNROLLED for (int32_t k = 0; k < 4; ++k) itc_put_vector(to + 4 * index, k, lanes[k]);
}

/* Stages `live` rows interleaved, or if that is 0, the first row in order. Fewer elements than a vector has bytes may
 * be written as that many. */
ITC_VECTOR_INLINE void itc_stage(char* to, const void* const rows[4], int32_t live, int32_t size, int32_t plane,
                                 int32_t count, int32_t offset) {
  if (count < ITC_VECTOR_BYTES) {
    if (count > 0) itc_stage_vector(to, rows, live, size, plane, 0, count, offset);
    return;
  }
  for (int32_t i = 0; i < count; i += ITC_VECTOR_BYTES) {
    const int32_t index = count % ITC_VECTOR_BYTES == 0 ? i : itc_min(i, count - ITC_VECTOR_BYTES);
    itc_stage_vector(to, rows, live, size, plane, index, ITC_VECTOR_BYTES, offset);
  }
}

#endif
