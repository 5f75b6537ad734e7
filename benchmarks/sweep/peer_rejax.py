"""rejax's PPO, in a virtual environment of its own. Its argument is a JSON object of rejax's settings.

For each number of rollouts that it reads, it trains on for that long and prints the seconds that this took.
"""

import json
import os
import sys
import time

if hasattr(os, "sched_setaffinity"):  # it is fastest on one core, and must know before it starts its threads
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import jax
import numpy as np
from rejax import PPO

algorithm = PPO.create(**json.loads(sys.argv[1]))
# As NumPy's arrays it has the types that training returns, so the second call does not compile again.
state = jax.tree.map(np.asarray, algorithm.init_state(jax.random.PRNGKey(0)))
train = jax.jit(
    lambda state, n: jax.lax.fori_loop(0, n, lambda _, each: algorithm.train_iteration(each), state)
)
for line in sys.stdin:
    start = time.perf_counter()
    state = jax.block_until_ready(train(state, int(line)))
    print(time.perf_counter() - start, flush=True)
