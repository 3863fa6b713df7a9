itc_test(quant TORCH USES itc_quant)
