add_subdirectory(device)

itc_library(driver TORCH FOLDERS . USES itc_frontend itc_quant itc_lowering itc_export_c itc_export_onnx
            itc_export_arrays itc_device nlohmann_json::nlohmann_json)
target_link_libraries(itc_driver PRIVATE OpenSSL::Crypto)

# The files of the report's page become raw string literals, which report_html.cpp includes.
foreach(name page.html page.css elements.js charts.js layer_table.js sections.js)
  file(READ report_page/${name} text)
  file(CONFIGURE OUTPUT report_page/${name}.inc CONTENT "R\"page(@text@)page\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS report_page/${name})
endforeach()
target_include_directories(itc_driver PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(itc-quant ${cli_sources})
target_link_libraries(itc-quant PRIVATE itc_driver itc_fuzz CLI11::CLI11 tomlplusplus::tomlplusplus ${OPENMP_LIBRARY})
target_precompile_headers(itc-quant PRIVATE ${common_headers} <ATen/core/Tensor.h> <CLI/CLI.hpp>)
target_compile_definitions(itc-quant PRIVATE CLI11_COMPILE)
target_compile_options(itc-quant PRIVATE -O1)
set_target_properties(itc-quant PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})

configure_file(version.hpp.in ${CMAKE_BINARY_DIR}/include/version/driver/version.hpp)
target_include_directories(itc_driver PUBLIC ${CMAKE_BINARY_DIR}/include/version)
