# The peers and the public models. PyTorch, ONNX and ONNX Runtime have the versions of ../environment.yml.
name: itc-quant-bench
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pytorch=2.13.*=cpu*
  - torchvision=0.28=cpu*
  - onnx=1.22
  - onnxruntime=1.26.*=*cpu
  - pip
  - pip:
      - ai-edge-litert
      - onnxscript
      - qonnx
      - timm
      - transformers
