"""The parts of ipu_gcn.py: its graphs, its vertices and its NumPy reference."""
