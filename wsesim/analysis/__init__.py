"""What people see of a run: summaries, the report, the trace and comparisons. Nothing here simulates."""
