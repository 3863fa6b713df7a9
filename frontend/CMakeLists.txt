itc_library(frontend TORCH FOLDERS . files trace operators readers readers/onnx samples
            USES itc_hir nlohmann_json::nlohmann_json ONNX::onnx_proto protobuf::libprotobuf ${ZIP_LIBRARY})
