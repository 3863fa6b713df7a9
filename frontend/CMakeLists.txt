itc_library(frontend TORCH FOLDERS . files trace operators readers readers/onnx samples arrays
            USES itc_hir nlohmann_json::nlohmann_json ONNX::onnx_proto protobuf::libprotobuf ${ZIP_LIBRARY} PNG::PNG
                 ${TURBOJPEG_LIBRARY})
