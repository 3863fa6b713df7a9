itc_library(export_c FOLDERS . targets targets/* USES itc_lir)

# The kernels and templates become raw string literals, which text.cpp includes.
file(GLOB_RECURSE texts CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     ${PROJECT_SOURCE_DIR}/kernels/*.[ch] templates/*.in)
list(TRANSFORM texts PREPEND ${PROJECT_SOURCE_DIR}/ OUTPUT_VARIABLE paths)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_files.inc)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} "-Dfiles=${texts}" -Doutput=${embedded} -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${paths} embed.cmake
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  VERBATIM)
target_sources(itc_export_c PRIVATE ${embedded})
target_include_directories(itc_export_c PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
