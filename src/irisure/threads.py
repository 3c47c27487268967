"""The environment of the processes that irisure owns."""

# Must be set before NumPy is imported, whose idle BLAS threads would busy-wait on other cores.
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
