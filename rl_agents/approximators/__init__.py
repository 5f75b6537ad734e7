"""What a rule updates: a table, a linear function of features, or a network.

Each has two faces. A *policy* is the torch module that owns the parameters, as SB3 expects. An *approximator* is
a NamedTuple over the same memory, for loops: see `approximator.py`.
"""
