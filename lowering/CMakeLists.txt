itc_library(lowering TORCH FOLDERS . lower rewrites USES itc_hir itc_lir)
