#include "frontend/readers/model.hpp"
namespace itc::frontend {
std::unique_ptr<Model> open_pickled_module(const std::filesystem::path&) { throw unusable_file("this is a pickle"); }
std::unique_ptr<Model> open_onnx(const std::filesystem::path&) { throw unusable_file("this is an ONNX file"); }
}  // namespace itc::frontend
