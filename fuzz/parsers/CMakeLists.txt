# Only the parsers are compiled again. Their objects come before the libraries, and so take the place of the plain ones.
set(patterns frontend/arrays/* frontend/files/* frontend/samples/* frontend/sample_files
             frontend/readers/exported_* frontend/readers/torchscript_checks frontend/readers/onnx/file
             ir/lir/elements ir/lir/saved_model ir/lir/verify*)
list(TRANSFORM patterns REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0.cpp")
file(GLOB parsers CONFIGURE_DEPENDS ${patterns})

add_executable(fuzz_parsers EXCLUDE_FROM_ALL targets.cpp ${parsers})
target_link_libraries(fuzz_parsers PRIVATE itc_frontend itc_lir)
target_precompile_headers(fuzz_parsers PRIVATE ${common_headers} <ATen/ATen.h>)
set(sanitizers -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
target_compile_options(fuzz_parsers PRIVATE ${sanitizers} -O1 -gline-tables-only)
target_compile_definitions(fuzz_parsers PRIVATE _GLIBCXX_ASSERTIONS)
target_link_options(fuzz_parsers PRIVATE ${sanitizers})
set_target_properties(fuzz_parsers PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
