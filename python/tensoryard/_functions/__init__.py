"""The functions that the package exports, and the quantized and sparse matrices."""
