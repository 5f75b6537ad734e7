"""The registered problems, each a short builder on the one `MDP`."""
