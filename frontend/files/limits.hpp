#pragma once

// What a file may ask for. Each is checked before anything is allocated; docs/model-files.md lists them.

#include <cstdint>
#include <span>

#include "ir/error.hpp"

namespace itc::frontend {

constexpr int64_t kMaxRank = 16;
constexpr int64_t kMaxElements = int64_t{1} << 30;   ///< Of one tensor of a model, or of one sample.
constexpr int64_t kMaxTextBytes = int64_t{1} << 28;  ///< Of a graph, a pickle or code inside an archive.
constexpr int64_t kMaxItems = int64_t{1} << 22;      ///< Objects of a pickle; items of a list or string in a script.
constexpr int64_t kMaxNesting = 200;
constexpr int64_t kMaxArrays = 256;        ///< In one file of samples.
constexpr int64_t kMaxCalls = 500'000;     ///< Of tensor operators, in one run of a model.
constexpr int64_t kMaxSteps = 10'000'000;  ///< Of scripted code, in one run of a model.
constexpr int64_t kMaxTrips = 1 << 14;     ///< Of one loop.
constexpr int64_t kMaxExpression = 1000;   ///< Tokens of one expression of scripted code, with those around it.
constexpr int64_t kMaxWorkingBytes = int64_t{3}
                                     << 30;  ///< To run a model on one sample, besides copies of its weights.

/// Throws UserError if a loop that has made so many trips may not make another.
inline void check_trips(int64_t trips) {
  if (trips >= kMaxTrips) throw UserError("it has a loop of more than the limit of {} trips", kMaxTrips);
}

/// The number of elements. Throws UserError for a shape that is negative or beyond the limits.
inline int64_t checked_count(std::span<const int64_t> shape, int64_t limit = kMaxElements) {
  if (std::ssize(shape) > kMaxRank)
    throw UserError("a tensor has {} axes, and the limit is {}", shape.size(), kMaxRank);
  int64_t count = 1;
  bool is_empty = false;
  for (const int64_t size : shape) {
    if (size < 0) throw UserError("a tensor has the negative size {}", size);
    if (size > limit / count) throw UserError("a tensor has more than the limit of {} elements", limit);
    is_empty |= size == 0;
    count *= size == 0 ? 1 : size;
  }
  return is_empty ? 0 : count;
}

}  // namespace itc::frontend
