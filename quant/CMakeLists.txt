itc_library(quant TORCH FOLDERS . activations equalization weights tuning USES itc_hir Eigen3::Eigen)
