# find_package(itc) gives the program itc::quant, the C++ library itc::itc and the function itc_add_model.
# It looks for nothing else, so it also works in a project that cross-compiles C.
include(${CMAKE_CURRENT_LIST_DIR}/itcAddModel.cmake)
if(TARGET itc::itc)
  return()
endif()

function(_itc_import_targets)
  get_filename_component(prefix "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../../.." ABSOLUTE)
  add_executable(itc::quant IMPORTED GLOBAL)
  set_target_properties(itc::quant PROPERTIES IMPORTED_LOCATION "${prefix}/bin/itc-quant")

  file(GLOB archives "${prefix}/lib/itc-quant/libitc_*.a")
  file(GLOB libraries "${prefix}/lib/itc-quant/*.so*")
  list(FILTER libraries EXCLUDE REGEX "/libmkl_[^/]*$")
  add_library(itc::itc INTERFACE IMPORTED GLOBAL)
  target_compile_features(itc::itc INTERFACE cxx_std_20)
  target_include_directories(itc::itc INTERFACE "${prefix}/include" "${prefix}/include/itc")
  target_link_libraries(itc::itc INTERFACE -Wl,--start-group ${archives} -Wl,--end-group
                        -Wl,--push-state,--as-needed ${libraries} -Wl,--pop-state -pthread)
endfunction()
_itc_import_targets()
