"""What a rule updates: a table, a linear function of features, or a network.

Each has two faces. A *policy* is the torch module that owns the parameters, as SB3 expects. An *approximator* is
a NamedTuple over the same memory for loops, with these methods of an encoded observation `x`:

- `values(x)`: one number for each output, valid until the next call
- `move_toward(x, a, target, rate)`: a semi-gradient step on output `a`; returns δ
- `ascend(x, a, step)`, if linear: `step` times the gradient of output `a`
"""
