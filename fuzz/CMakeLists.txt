add_subdirectory(onnx_runtime)
itc_library(fuzz TORCH FOLDERS . generators oracles USES itc_driver itc_onnx_runtime)
