add_library(itc_kernels INTERFACE)
itc_expose_headers(itc_kernels INTERFACE)
