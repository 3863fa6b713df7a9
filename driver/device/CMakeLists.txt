itc_library(device FOLDERS . USES itc_lir itc_export_c)

# The harness is built on the user's machine, so its files become raw string literals that harness.cpp includes.
file(GLOB files CONFIGURE_DEPENDS harness/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
foreach(file ${files})
  cmake_path(GET file FILENAME name)
  file(READ ${file} text)
  string(APPEND entries "{\"${name}\", R\"itc(${text})itc\"},\n")
endforeach()
file(CONFIGURE OUTPUT harness_files.inc CONTENT "@entries@" @ONLY)
target_include_directories(itc_device PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
