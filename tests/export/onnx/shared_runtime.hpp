#pragma once

#include "fuzz/onnx_runtime/client.hpp"

namespace itc::onnx_export {

/// One Python process for all tests.
inline fuzz::OnnxRuntime& shared_runtime() {
  static fuzz::OnnxRuntime runtime;
  return runtime;
}

}  // namespace itc::onnx_export
