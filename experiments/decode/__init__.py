"""A transformer's decode step on squares up to the wafer's width. README.md has the findings."""
