add_executable(run-float main.cpp)
target_link_libraries(run-float PRIVATE itc_frontend Boost::unit_test_framework)
target_precompile_headers(run-float REUSE_FROM itc_pch_test_torch)
set_target_properties(run-float PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
