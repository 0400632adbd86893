"""The host's side: loading, copying, launching, results, and explaining failures."""
