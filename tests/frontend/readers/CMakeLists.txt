itc_test(readers TORCH USES itc_frontend)
