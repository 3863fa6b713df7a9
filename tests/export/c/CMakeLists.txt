itc_test(export_c USES itc_device itc_lir_support)
