itc_library(support FOLDERS .)
itc_library(hir TORCH FOLDERS hir USES itc_support itc_scaling nlohmann_json::nlohmann_json)
