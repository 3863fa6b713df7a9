itc_test(lir USES itc_lir_support itc_device)
