itc_test(lowering TORCH USES itc_lowering)
