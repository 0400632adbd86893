"""Beyond the GLOW paper: a tuned kernel, ablations and hardware what-ifs. docs/tuning.md has the findings."""
