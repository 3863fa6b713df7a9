itc_library(frontend TORCH FOLDERS . files trace operators readers samples
            USES itc_hir nlohmann_json::nlohmann_json ${ZIP_LIBRARY})
