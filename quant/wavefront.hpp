#pragma once

#include <cstdint>
#include <vector>

#include "ir/hir/evaluate.hpp"
#include "ir/hir/samples.hpp"

namespace itc::quant {

/// Runs a graph on a reservoir of samples one node at a time, so that each node can be changed before it runs, knowing
/// all of its inputs. Values with a quantizer are rounded. Only the values still needed are held.
class Wavefront {
 public:
  Wavefront(const hir::Graph& graph, const hir::Samples& reservoir);

  /// Brings more samples to the present position.
  void add(const hir::Samples& samples);

  /// Runs the nodes before a position that have not run yet.
  void advance_to(int position);

  /// A value that has been written and is still needed, in batches.
  [[nodiscard]] const hir::Tensors& operator[](hir::ValueId id) const { return live_[id]; }

  /// The most samples whose values fit a number of bytes at every position from one on.
  [[nodiscard]] static int64_t capacity(const hir::Graph& graph, double bytes, int from = 0);

 private:
  void run(int64_t first_batch, int begin, int end);

  const hir::Graph& graph_;
  hir::Edges edges_;
  hir::Hook round_;
  int position_ = 0;
  int64_t batches_ = 0;
  std::vector<hir::Tensors> live_;
};

}  // namespace itc::quant
