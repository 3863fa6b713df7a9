# itc_add_model(NAME MODEL file [CALIB data] [EVAL data] [CONFIG file] [TARGET core]
#               [OPTIONS word...] [DEPENDS file...])
#
# Makes the static library NAME from the C that itc-quant writes to NAME.quant in the build folder. The model is
# quantized again when one of the files or options changes, and a check that fails stops the build.
function(itc_add_model name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MODEL;CALIB;EVAL;CONFIG;TARGET" "OPTIONS;DEPENDS")
  if(NOT arg_MODEL OR arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "itc_add_model(${name}) takes MODEL file, and may take CALIB, EVAL, CONFIG, TARGET, OPTIONS "
                        "and DEPENDS, each with a value")
  endif()

  set(words "")
  set(sources ${arg_DEPENDS})
  foreach(key MODEL CALIB EVAL CONFIG)
    if(NOT DEFINED arg_${key})
      continue()
    endif()
    get_filename_component(path "${arg_${key}}" ABSOLUTE)
    if(NOT key STREQUAL "MODEL")
      string(TOLOWER --${key} option)
      list(APPEND words ${option})
    endif()
    list(APPEND words "${path}")
    list(APPEND sources "${path}")
    if(IS_DIRECTORY "${path}")
      file(GLOB_RECURSE files CONFIGURE_DEPENDS "${path}/*")
      list(APPEND sources ${files})
    endif()
  endforeach()
  if(arg_TARGET)
    list(APPEND words --target ${arg_TARGET})
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}.quant")
  add_custom_command(
    OUTPUT "${folder}/${name}.c" "${folder}/${name}.h"
    COMMAND itc::quant ${words} --format c ${arg_OPTIONS} --name ${name} -o "${folder}"
    DEPENDS itc::quant ${sources}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Quantizing ${name}"
    VERBATIM)
  add_library(${name} STATIC "${folder}/${name}.c")
  target_include_directories(${name} PUBLIC "${folder}")
endfunction()
