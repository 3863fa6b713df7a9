itc_test(scaling TORCH USES itc_scaling)
