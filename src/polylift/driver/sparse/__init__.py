"""Build sparse tensor expressions, and MLIR that holds tensors."""
