"""Experiments on the IPU. docs/ipu-results.md shows their outcome."""
