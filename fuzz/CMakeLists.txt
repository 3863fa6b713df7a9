add_subdirectory(onnx_runtime)
itc_library(fuzz TORCH FOLDERS . generators oracles USES itc_driver itc_onnx_runtime)

option(ITC_FUZZ_PARSERS "Build fuzz_parsers, with libFuzzer and the sanitizers" OFF)
if(ITC_FUZZ_PARSERS)
  add_subdirectory(parsers)
endif()
