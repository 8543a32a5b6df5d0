"""Benchmarks of the kinds of model beyond plain classifiers, and of vector features."""
