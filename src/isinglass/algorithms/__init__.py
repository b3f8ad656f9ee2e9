"""Samplers, estimators and optimisers: short NumPy loops around the kernels."""
