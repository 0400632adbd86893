"""Reading a user's graph, its labels and its features. docs/ipu-graphs.md has the formats and the rules."""

from gcn.files.edges import EDGE_WEIGHTS
from gcn.files.network import from_files, with_nodes

__all__ = ["EDGE_WEIGHTS", "from_files", "with_nodes"]
