# The installed program carries its own copy of every library that the system does not have, so it needs neither the
# checkout nor the environment.
set(private_libraries lib/itc-quant)
set_target_properties(itc-quant PROPERTIES INSTALL_RPATH "$ORIGIN/../${private_libraries}")
install(TARGETS itc-quant RUNTIME_DEPENDENCIES PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so"
        RUNTIME DESTINATION bin LIBRARY DESTINATION ${private_libraries})
install(CODE "file(RPATH_SET FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/bin/itc-quant\"
                   NEW_RPATH \"$ORIGIN/../${private_libraries}\")")

# MKL opens its kernels for the processor at run time.
cmake_path(GET TORCH_CPU_LIBRARY PARENT_PATH library_folder)
file(GLOB mkl_kernels ${library_folder}/libmkl_*.so.*)
list(FILTER mkl_kernels INCLUDE REGEX "libmkl_(vml_)?(def|cmpt|mc3|avx[0-9]*)\\.so")
install(FILES ${mkl_kernels} DESTINATION ${private_libraries})
install(FILES LICENSE DESTINATION share/doc/itc-quant)
