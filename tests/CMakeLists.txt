# Test code only builds inputs and compares results, so optimizing it would cost more time than it saves.
add_compile_options(-O0)
add_compile_definitions(BOOST_TEST_DYN_LINK ITC_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
itc_precompile(itc_pch_test ${common_headers} <boost/test/unit_test.hpp>)
itc_precompile(itc_pch_test_torch ${common_headers} <boost/test/unit_test.hpp> <ATen/ATen.h>)

add_library(itc_test_main STATIC main.cpp)
target_link_libraries(itc_test_main PUBLIC Boost::unit_test_framework)
itc_expose_headers(itc_test_main PUBLIC)

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt)
foreach(suite ${suites})
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()

# End-to-end tests are in Python, where PyTorch writes the models and ONNX Runtime gives a second opinion.
find_package(Python REQUIRED COMPONENTS Interpreter)
file(GLOB scripts CONFIGURE_DEPENDS end_to_end/test_*.py)
foreach(script ${scripts})
  cmake_path(GET script STEM name)
  add_test(NAME ${name} COMMAND Python::Interpreter -m pytest -q -p no:cacheprovider ${script})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "ITC_QUANT=${CMAKE_BINARY_DIR}/itc-quant")
endforeach()
