"""Whole jobs, each a new process, beside the libraries that do them."""
