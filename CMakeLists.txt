cmake_minimum_required(VERSION 3.29)
project(itc VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 99)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LINKER_TYPE MOLD)
add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers -Wno-sign-compare)
add_link_options(LINKER:--as-needed)

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

foreach(folder scaling kernels ir frontend quant lowering export driver fuzz)
  add_subdirectory(${folder})
endforeach()

include(cmake/Install.cmake)

enable_testing()
add_subdirectory(tests)
