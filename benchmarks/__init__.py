"""Every timing of rlcourse: `python -m benchmarks` writes the table of docs/performance.md."""
