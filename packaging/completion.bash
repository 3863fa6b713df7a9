source <(itc-quant completion bash)
