"""The types of its messages."""
