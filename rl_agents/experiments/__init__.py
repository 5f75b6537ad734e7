"""Training by name: one run, many seeds, the cross-check against SB3, and RL Zoo."""
