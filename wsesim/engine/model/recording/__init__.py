"""What is recorded for counters, profiles, traces and critical paths. The simulation never reads it back."""
