"""BiCGSTAB, van der Vorst's method, for `(I - gamma P) x = r`. Vectors have a 0 for END.

SciPy's calls threaded BLAS, which is a hundred times slower while another program holds a core.
"""

from collections.abc import Callable

import numpy as np

from rl_agents.planning.solvers.bellman import sweep
from rl_agents.planning.solvers.kernels import vector_kernel
from rl_agents.planning.solvers.model import Floats, SparseModel
from rl_agents.planning.solvers.progress import Progress


def bicgstab(
    chain: SparseModel,
    gamma: float,
    progress: Progress,
    precondition: Callable[[Floats], Floats] | None,
    steps: int,
    r: Floats,
    small: float,
) -> tuple[Floats, bool]:
    """The `x` that leaves only `small` entries in `r`, and whether it was found.

    The method gives up once it is far behind the pace that gets there in `steps`. Without a
    preconditioner it must keep the pace for twelve digits, as the next method is then cheap to try.
    """
    unpaid = chain.with_reward(np.zeros(chain.n_states))
    # A shadow vector without zeros or pattern cannot become orthogonal to a residual that merely moves on.
    shadow = np.arange(r.size) * 0.6180339887
    shadow += r - np.floor(shadow)
    x, p, v, t = np.zeros(r.size), r.copy(), np.zeros(r.size), np.zeros(r.size)
    least, rho, _ = _move(x, r, p, v, 0.0, shadow, small)
    allowed, pace = 1e3 * least, (min(small, 1e-3) if precondition else 1e-12) ** (2 / steps)
    for step in range(1, 2 * steps):
        y = precondition(p) if precondition else p
        sweep(unpaid, gamma, y, v)
        alpha = rho / np.float64(_subtract_from(y, v, shadow)[0])
        if not _move(x, r, y, v, alpha, shadow, small)[2]:
            return x, True
        z = precondition(r) if precondition else r
        sweep(unpaid, gamma, z, t)
        along, square = _subtract_from(z, t, r)
        omega, previous = along / np.float64(square), rho
        square, rho, unsettled = _move(x, r, z, t, omega, shadow, small)
        least, allowed = min(least, square), allowed * pace
        if not (unsettled and least < allowed):
            return x, not unsettled
        p -= omega * v
        p *= rho * alpha / (previous * omega)
        p += r
        progress.show("solving for a policy's values, step {}", step)
    return x, False


@vector_kernel
def _subtract_from(y: Floats, v: Floats, w: Floats) -> tuple[float, float]:
    """Makes `v` into `y - v`, and returns its products with `w` and with itself."""
    along = square = 0.0
    for i in range(v.size):
        v[i] = value = y[i] - v[i]
        along, square = along + value * w[i], square + value * value
    return along, square


@vector_kernel
def _move(
    x: Floats, r: Floats, y: Floats, v: Floats, step: float, w: Floats, small: float
) -> tuple[float, float, int]:
    """`x += step * y` and `r -= step * v`. Returns `r . r`, `r . w` and how many of `r` are not small."""
    square, along, large = 0.0, 0.0, 0
    for i in range(x.size):
        x[i] += step * y[i]
    for i in range(r.size):
        r[i] = value = r[i] - step * v[i]
        square, along, large = square + value * value, along + value * w[i], large + (abs(value) > small)
    return square, along, large
