#ifndef ITC_SCALAR_TILE_H
#define ITC_SCALAR_TILE_H

/* Dot products of a few pixels with all channels, around generated functions. The pixels' inputs are staged as words,
 * element by element. With two lanes a word is a + 65536 * b for two pixels, and one multiplication serves both. */

#include "kernels/scalar/scale.h"

typedef struct {
  int32_t pixels, lanes, depth, channels;
  /* 1, or 2 if the words of an even element and the next alternate. */
  int32_t weave;
  /* A block of channels is summed at once, and a chunk of blocks is then requantized. */
  int32_t block, block_bytes, chunk, has_outliers;
  itc_scaler scaler;
} itc_tile;

/* Writes the sums of whole blocks as [channel][pixel], up to `end`. */
typedef void itc_dot(const void* x, const void* weights, itc_i32* sums, const itc_i32* end);

ITC_INLINE int32_t itc_tile_words(const itc_tile* t) { return t->pixels / t->lanes; }

/* Where an element's first word is staged. Its others are `weave` apart. */
ITC_INLINE int32_t itc_staged_at(const itc_tile* t, int32_t element) {
  return (element & -t->weave) * itc_tile_words(t) + (element & (t->weave - 1));
}

ITC_INLINE void itc_stage_run(const itc_tile* t, itc_i32* to, int32_t first, const void* a, const void* b, int32_t size,
                              int32_t stride, int32_t count) {
  ITC_UNROLLED for (int32_t i = 0; i < count; ++i) {
    const int32_t upper = t->lanes == 2 ? itc_load(b, size, i * stride) * 65536 : 0;
    to[itc_staged_at(t, first + i)] = itc_load(a, size, i * stride) + upper;
  }
}

/* Stages inputs that are `stride` apart as the elements from `first` on. `b` is read only if there are two lanes. */
ITC_INLINE void itc_stage(const itc_tile* t, itc_i32* to, int32_t first, const void* a, const void* b, int32_t size,
                          int32_t stride, int32_t count) {
  const int32_t odd = first & (t->weave - 1);
  to += (first - odd) * itc_tile_words(t);
  for (const itc_i32* end = to + (count & -8) * itc_tile_words(t); to != end; to += 8 * itc_tile_words(t)) {
    itc_stage_run(t, to, odd, a, b, size, stride, 8);
    a = itc_at(a, size, 8 * stride);
    b = itc_at(b, size, 8 * stride);
  }
  itc_stage_run(t, to, odd, a, b, size, stride, count & 7);
}

/* Sums the chunk that starts at channel `first`. `tail` takes the channels that fill no block. */
ITC_INLINE void itc_sum_chunk(const itc_tile* t, const void* x, const void* weights, int32_t first, itc_i32* sums,
                              itc_dot* dot, itc_dot* tail) {
  const int32_t rest = t->channels % t->block, last = (t->channels - 1) / t->chunk * t->chunk;
  const int32_t whole = first == last ? t->channels - rest - last : t->chunk;
  itc_i32* end = sums + whole * t->pixels;
  if (whole > 0) dot(x, weights, sums, end);
  if (rest > 0 && first == last) {
    tail(x, itc_at(weights, t->block_bytes, (t->channels - last) / t->block), end, end + rest * t->pixels);
  }
}

/* Adds the weights that were left out of a chunk because they could overflow a lane. Each is a word of 16 bits for the
 * staged place, 8 for the weight and 8 for the channel, and a zero ends the list. Returns the next list. */
ITC_INLINE const int32_t* itc_add_outliers(const itc_tile* t, const itc_i32* x, const int32_t* list, itc_i32* sums) {
  for (int32_t entry = *list++; entry != 0; entry = *list++) {
    const itc_i32* words = x + (entry >> 16);
    const int32_t weight = (int16_t)entry >> 8;
    itc_i32* row = sums + (entry & 255) * t->pixels;
    ITC_UNROLLED for (int32_t i = 0; i < t->pixels / 2; ++i) {
      const int32_t product = words[i * t->weave] * weight, low = (int16_t)product;
      row[2 * i] += low;
      row[2 * i + 1] += (product - low) >> 16;
    }
  }
  return list;
}

/* Requantizes the sums of `count` channels for the first `pixels` pixels, whose outputs are `y_stride` apart. */
ITC_INLINE void itc_finish_chunk(const itc_tile* t, const itc_i32* sums, const itc_channel* channel, int32_t count,
                                 int32_t pixels, void* y, int32_t y_stride) {
  const int32_t size = t->scaler.y.size;
  for (const itc_channel* end = channel + count; channel != end; ++channel) {
    const int32_t bias = channel->bias, multiplier = channel->multiplier;
    ITC_UNROLLED for (int32_t i = 0; i < t->pixels; ++i) {
      if (i > 0 && i >= pixels) break;
      itc_store(y, size, i * y_stride,
                itc_scale(&t->scaler, (int32_t)((uint32_t)sums[i] + (uint32_t)bias), multiplier));
    }
    sums += t->pixels;
    y = itc_at_mutable(y, size, 1);
  }
}

/* Computes all channels of staged pixels. Returns what follows their lists of outliers. */
ITC_INLINE const int32_t* itc_run_tile(const itc_tile* t, const itc_i32* x, const void* weights,
                                       const itc_channel* channels, const int32_t* outliers, int32_t pixels, void* y,
                                       int32_t y_stride, itc_i32* sums, itc_dot* dot, itc_dot* tail) {
  for (int32_t first = 0; first < t->channels; first += t->chunk) {
    itc_sum_chunk(t, x, weights, first, sums, dot, tail);
    if (t->has_outliers) outliers = itc_add_outliers(t, x, outliers, sums);
    itc_finish_chunk(t, sums, channels + first, itc_min(t->chunk, t->channels - first), pixels,
                     itc_at_mutable(y, t->scaler.y.size, first), y_stride);
    weights = itc_at(weights, t->block_bytes, t->chunk / t->block);
  }
  return outliers;
}

#endif
