itc_library(export_onnx TORCH FOLDERS . real integer USES itc_hir ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
