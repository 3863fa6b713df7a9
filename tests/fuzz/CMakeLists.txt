itc_test(fuzz TORCH USES itc_fuzz)
