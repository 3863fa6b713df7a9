itc_library(onnx_runtime TORCH FOLDERS . USES itc_support)

# The server is embedded, so that the installed tool needs no file beside it.
file(READ server.py server)
file(CONFIGURE OUTPUT server.inc CONTENT "R\"python(@server@)python\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS server.py)
target_include_directories(itc_onnx_runtime PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
