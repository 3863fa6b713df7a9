itc_test(device USES itc_device itc_lir_support)
