"""Those of the SDK."""
