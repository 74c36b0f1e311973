"""The layouts that a scan may have. The command line reads these without importing NumPy."""

RAW_TYPES = ("float16", "float32", "float64")
MAX_COLUMNS = 64
