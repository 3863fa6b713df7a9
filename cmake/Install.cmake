# What is installed needs neither the checkout nor the environment: it carries every library but the system's own.
set(private_folder lib/itc-quant)
cmake_path(GET TORCH_CPU_LIBRARY PARENT_PATH library_folder)

# An RPATH, unlike a RUNPATH, wins over an LD_LIBRARY_PATH that leads to another LibTorch.
target_link_options(itc-quant PRIVATE LINKER:--disable-new-dtags)
set_target_properties(itc-quant PROPERTIES BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH "$ORIGIN/../${private_folder};${library_folder}")
install(TARGETS itc-quant DESTINATION bin)
configure_file(cmake/InstallLibraries.cmake.in InstallLibraries.cmake @ONLY)
install(SCRIPT ${CMAKE_BINARY_DIR}/InstallLibraries.cmake)

install(DIRECTORY python/itc_quant DESTINATION ${private_folder}/python PATTERN __pycache__ EXCLUDE)
install(FILES packaging/completion.bash DESTINATION share/bash-completion/completions RENAME itc-quant)
install(FILES LICENSE packaging/THIRD-PARTY.md DESTINATION share/doc/itc-quant)

# The C++ library: the driver and each archive of ours that it uses.
function(install_archives target)
  get_target_property(type ${target} TYPE)
  get_target_property(is_installed ${target} ITC_INSTALLED)
  if(is_installed OR NOT type STREQUAL "STATIC_LIBRARY")
    return()
  endif()
  set_target_properties(${target} PROPERTIES ITC_INSTALLED ON)
  install(TARGETS ${target} DESTINATION ${private_folder})
  get_target_property(used ${target} LINK_LIBRARIES)
  list(FILTER used INCLUDE REGEX "^itc_")
  foreach(next ${used})
    install_archives(${next})
  endforeach()
endfunction()
install_archives(itc_driver)

install(FILES cmake/package/itcConfig.cmake cmake/package/itcAddModel.cmake DESTINATION lib/cmake/itc)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(itcConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
install(FILES ${CMAKE_BINARY_DIR}/itcConfigVersion.cmake DESTINATION lib/cmake/itc)
install(FILES driver/itc.hpp DESTINATION include/itc)
configure_file(cmake/InstallHeaders.cmake.in InstallHeaders.cmake @ONLY)
install(SCRIPT ${CMAKE_BINARY_DIR}/InstallHeaders.cmake)
