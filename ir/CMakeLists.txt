itc_library(support FOLDERS .)
itc_library(hir TORCH FOLDERS hir USES itc_support itc_scaling nlohmann_json::nlohmann_json)

itc_library(lir FOLDERS lir lir/simd USES itc_support itc_kernels ZLIB::ZLIB)
# Only the header with Quantizer is needed, and linking itc_scaling would bring LibTorch.
target_include_directories(itc_lir PUBLIC ${CMAKE_BINARY_DIR}/include/scaling)
