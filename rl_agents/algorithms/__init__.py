"""One short file for each rule: its equation, its target and a thin class."""
