itc_library(export_arrays TORCH FOLDERS . USES itc_hir)
