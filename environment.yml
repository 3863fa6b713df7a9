name: itc-quant
channels:
  - conda-forge
dependencies:
  # The product
  - libtorch=2.13.*=cpu*
  - libonnx=1.22
  - eigen=5.0
  - fmt=12.1
  - nlohmann_json
  - cli11
  - tomlplusplus
  - openssl
  - libzip
  - zlib
  - libpng
  - libjpeg-turbo
  - libboost-devel=1.91
  # Build. Clang compiles LibTorch's headers four times as fast as GCC, which supplies the C++ library.
  - clangxx=22
  - cxx-compiler
  - cmake
  - ninja
  - mold
  # Packages
  - hatchling
  - conda-package-handling
  # Tests and lint
  - python=3.11
  - pytorch=2.13.*=cpu*
  - onnx=1.22
  - onnxruntime=1.26.*=*cpu
  - numpy
  - pillow
  - pytest
  - clang-tools=22
  - compiler-rt=22
  - ruff
  - mypy
