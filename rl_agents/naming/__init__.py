"""Agents, environments and values from the names that people type, and digests that name any value."""
