"""Choosing actions: exploration, legal actions, and predicting for a batch."""
