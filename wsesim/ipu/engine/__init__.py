"""The compiled part of the IPU: workers that execute vertices, and the placing and moving of messages."""
