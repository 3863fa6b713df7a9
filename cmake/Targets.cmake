# itc_precompile(TARGET HEADER...) builds a precompiled header that other targets reuse.
function(itc_precompile target)
  file(CONFIGURE OUTPUT ${CMAKE_BINARY_DIR}/${target}.cpp CONTENT "")
  add_library(${target} OBJECT ${CMAKE_BINARY_DIR}/${target}.cpp)
  target_link_libraries(${target} PRIVATE LibTorch fmt::fmt Threads::Threads)
  target_precompile_headers(${target} PRIVATE ${ARGN})
endfunction()

set(common_headers <algorithm> <filesystem> <fstream> <functional> <map> <numeric> <optional> <random> <ranges> <set>
                   <span> <variant> <vector> <fmt/format.h> <fmt/ranges.h>)
itc_precompile(itc_pch_std ${common_headers})
itc_precompile(itc_pch_torch ${common_headers} <ATen/ATen.h>)

# itc_library(NAME [TORCH] FOLDERS folder... [USES target...]) makes itc_NAME from the sources in the folders.
# Its include path holds only its own top folder and those of the targets it uses, so a wrong include fails to build.
function(itc_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "TORCH" "" "FOLDERS;USES")
  list(TRANSFORM arg_FOLDERS APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(itc_${name} STATIC ${sources})
  itc_expose_headers(itc_${name} PUBLIC)
  target_link_libraries(itc_${name} PUBLIC ${arg_USES} fmt::fmt Threads::Threads)
  if(arg_TORCH)
    target_link_libraries(itc_${name} PUBLIC LibTorch)
    target_precompile_headers(itc_${name} REUSE_FROM itc_pch_torch)
  else()
    target_precompile_headers(itc_${name} REUSE_FROM itc_pch_std)
  endif()
endfunction()

# Lets TARGET and its users write #include "folder/file.hpp" for the top folder that the current source folder is in.
function(itc_expose_headers target scope)
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  string(REGEX MATCH "^[^/]+" folder ${path})
  set(root ${CMAKE_BINARY_DIR}/include/${folder})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} ${scope} ${root})
endfunction()

# itc_test(NAME [TORCH] USES target...) makes the Boost.Test program test_NAME from the current folder's sources.
function(itc_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "TORCH" "" "USES")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE ${arg_USES} itc_test_main)
  if(arg_TORCH)
    target_precompile_headers(test_${name} REUSE_FROM itc_pch_test_torch)
  else()
    target_precompile_headers(test_${name} REUSE_FROM itc_pch_test)
  endif()
  add_test(NAME ${name} COMMAND test_${name})
endfunction()
