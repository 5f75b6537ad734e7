"""Readers that turn the forms in which people write MDPs into the one `MDP`."""
