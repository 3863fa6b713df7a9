itc_library(scaling TORCH FOLDERS .)
