file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(itc_lir_support STATIC ${sources})
target_link_libraries(itc_lir_support PUBLIC itc_lir itc_test_main)
target_precompile_headers(itc_lir_support REUSE_FROM itc_pch_test)
