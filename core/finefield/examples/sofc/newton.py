"""Newton's method on the coupled equations, started from the solution on a coarser mesh."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, gmres, splu

from finefield.examples.sofc.equations import Equations
from finefield.examples.sofc.linear import Preconditioner
from finefield.examples.sofc.materials import Materials
from finefield.examples.sofc.unknowns import refine, unknowns

MAX_STEPS = 60
LAST_STEP = 1e-3  # in natural units; the error that such a step leaves is about its square
BALANCE = 1e-7


@dataclass(frozen=True, eq=False)
class CellSolution:
    """A converged state, with the equations that it satisfies."""

    equations: Equations
    state: np.ndarray


def converge(materials: Materials, refinement: int, final: bool = True) -> CellSolution:
    """Solve on one mesh, or raise ArithmeticError. A solve that is not `final` is only a guess for a finer mesh."""
    u = unknowns(refinement)
    equations, coarser = Equations(u, materials), (refinement + 1) // 2
    if refinement == 1:
        state = equations.cold_start()
    else:
        state = refine(coarser, refinement) @ converge(materials, coarser, final=False).state

    scale = _natural_units(equations)
    potentials, cap = slice(u.solid.span.stop), 1.5 * materials.thermal_voltage
    change = np.inf
    for _ in range(MAX_STEPS):
        residual, jacobian = equations.linearise(state)
        if refinement == 1:
            step, solved = splu(jacobian.tocsc()).solve(-residual), True
        else:
            if change > 0.5:  # smaller steps barely alter the Jacobian
                inverse = Preconditioner(u, jacobian)
            step, solved = _krylov_step(jacobian, residual, inverse, scale)
        change = np.abs(step / scale).max()
        step[potentials] = np.clip(step[potentials], -cap, cap)  # the kinetics are exponential in them
        state = state + step
        state[u.fraction.span] = np.clip(state[u.fraction.span], 0, 1)
        if solved and change < (LAST_STEP if final else 0.3) and (not final or equations.imbalance(state) < BALANCE):
            return CellSolution(equations, state)
    raise ArithmeticError(f"Newton's method did not converge in {MAX_STEPS} steps")


def _natural_units(equations: Equations) -> np.ndarray:
    """The size of a large change in each unknown."""
    u, m = equations.unknowns, equations.materials
    scale = np.full(u.size, m.thermal_voltage)
    scale[u.pressure.span] = m.air.pressure_drop
    scale[u.fraction.span] = m.air.inlet
    return scale


def _krylov_step(
    jacobian: sparse.csr_array, residual: np.ndarray, inverse: Preconditioner, scale: np.ndarray
) -> tuple[np.ndarray, bool]:
    """A Newton step, only as exact as is useful, and whether it reached that accuracy.

    GMRES sees the preconditioned system in natural units, where the residual estimates the error of the step.
    """
    system = LinearOperator(jacobian.shape, lambda v: inverse(jacobian @ (scale * v)) / scale, dtype=float)
    target = -inverse(residual) / scale
    size = np.sqrt(np.mean(target**2))
    tolerance = min(0.03, max(size, 1e-8 / size))
    step, failure = gmres(system, target, rtol=tolerance, restart=40, maxiter=3)
    return scale * step, not failure
