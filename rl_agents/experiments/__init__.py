"""Comparisons that run agents many times."""
