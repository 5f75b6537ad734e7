"""The online loop, which learns from each transition as it happens: the TD family and Monte Carlo."""
