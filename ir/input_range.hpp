#pragma once

namespace itc {

/// The lowest and the highest value that an input takes.
struct InputRange {
  double low = 0;
  double high = 0;
};

}  // namespace itc
