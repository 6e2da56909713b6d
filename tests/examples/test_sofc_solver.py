from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.linalg import spsolve

from finefield import FinefieldError
from finefield.examples.sofc import WIDE_RANGES, FuelCell, materials, mesh, newton, solve
from finefield.examples.sofc.equations import Equations, bernoulli
from finefield.examples.sofc.materials import FARADAY
from finefield.examples.sofc.outputs import nodal
from finefield.examples.sofc.unknowns import unknowns

DESIGN = {"porosity": 0.4, "voltage": 0.6, "temperature": 1073.0, "pressure": 1.0}
designs = st.fixed_dictionaries({name: st.floats(*ends) for name, ends in WIDE_RANGES.items()})
presets = st.sampled_from(list(materials.MATERIALS))


def cell_current(solution):
    """A/m² of cell."""
    reaction = solution.equations.reaction(solution.state).value
    return reaction[solution.equations.at_anode].sum() / (mesh.LENGTH * mesh.HALF_WIDTH)


@pytest.mark.parametrize(("refinement", "cells"), [(1, 360), (4, 23_040), (8, 184_320)])
def test_meshes_have_the_stated_cells_and_fill_the_geometry(refinement, cells):
    grid = mesh.grid(refinement)
    assert (grid.zone != mesh.RIB).sum() == cells
    volumes = [1e9 * grid.volumes[grid.zone == zone].sum() for zone in range(5)]
    assert volumes == pytest.approx([1.25, 0.5, 0.5, 0.5, 1.25])


@settings(max_examples=12)
@given(designs, presets, st.sampled_from([1, 2]))
def test_charge_and_species_balance(design, preset, refinement):
    solution = solve(design, refinement, preset)
    equations, u = solution.equations, solution.equations.unknowns
    ionic, electronic, gas, reactant, reaction = (flow.value for flow in equations.flows(solution.state))
    current = reaction[equations.at_anode].sum()

    def leaving(field, flow, *zones):
        """The flow out of some zones, through every face that bounds them."""
        start, end = (np.isin(u.grid.zone.take(cells), zones) for cells in (field.faces.a, field.faces.b))
        return flow[start & (~end | (field.a == field.b))].sum()

    fuel, air = (mesh.FUEL, mesh.ANODE), (mesh.AIR, mesh.CATHODE)
    equivalents = [
        leaving(u.ion, ionic, mesh.ANODE),
        leaving(u.ion, ionic, mesh.ELECTROLYTE),
        -leaving(u.solid, electronic, mesh.ANODE),
        leaving(u.solid, electronic, mesh.CATHODE),
        -2 * FARADAY * leaving(u.fraction, reactant, *fuel),  # hydrogen
        2 * FARADAY * leaving(u.fraction, gas - reactant, *fuel),  # steam
        -4 * FARADAY * leaving(u.fraction, reactant, *air),  # oxygen
        -4 * FARADAY * leaving(u.fraction, gas, *air),  # all of the air's loss is oxygen
    ]
    assert equivalents == pytest.approx([current] * 8, rel=1e-6)


@pytest.mark.parametrize("preset", materials.MATERIALS)
def test_jacobian_matches_central_differences(preset):
    solution, random = solve(DESIGN, 1, preset), np.random.default_rng(0)
    equations, size = solution.equations, len(solution.state)
    state = solution.state * random.uniform(0.95, 1.05, size)
    jacobian = equations.linearise(state)[1]
    for field in equations.unknowns.fields:
        step = np.zeros(size)
        step[field.span] = 1e-6 * random.standard_normal(len(field.cells))
        difference = (equations.linearise(state + step)[0] - equations.linearise(state - step)[0]) / 2
        slack = 1e-6 * abs(jacobian) @ abs(step) + 1e-14 * abs(jacobian) @ abs(state)
        assert (abs(jacobian @ step - difference) <= slack).all()


@given(st.floats(-50, 50))
def test_bernoulli_function_and_its_slope(peclet):
    (below, value, above, mirrored), slopes = bernoulli(np.array([peclet - 1e-3, peclet, peclet + 1e-3, -peclet]))
    assert mirrored - value == pytest.approx(peclet, abs=1e-12)
    assert slopes[1] == pytest.approx((above - below) / 2e-3, abs=1e-6)


def test_iterative_solve_agrees_with_a_direct_one():
    solution = solve(DESIGN, 2)
    residual, jacobian = solution.equations.linearise(solution.state)
    assert abs(spsolve(jacobian.tocsc(), residual)).max() < 1e-6


def test_means_converge_at_second_order():
    means = []
    for refinement in (1, 2, 4):
        cell = FuelCell().refined(refinement)
        fields, meshes = cell(DESIGN, 0), cell.meshes(0)
        means.append([np.average(fields[name], weights=meshes[name].weights) for name in fields])
    first, second = np.diff(means, axis=0)
    assert np.log2(first / second) == pytest.approx(2, abs=0.35)


def test_resistance_near_open_circuit_is_that_of_porous_electrodes():
    # With perfect ribs and gas supply, each electrode is a transmission line of resistance coth(L/λ) λ/κ.
    base = materials.paper(DESIGN | {"voltage": 0.9999})
    fuel, air = (replace(gas, diffusivity=1e3 * gas.diffusivity, pressure_drop=600.0) for gas in (base.fuel, base.air))
    ideal = replace(base, solid_conductivity=1e6, fuel=fuel, air=air)
    depths = np.sqrt(ideal.electrode_conductivity * ideal.thermal_voltage / np.array([2 * 1e8, 4 * 1e7]))
    electrodes = (depths / ideal.electrode_conductivity / np.tanh(mesh.THICKNESS / depths)).sum()
    exact = electrodes + mesh.THICKNESS / ideal.electrolyte_conductivity
    coarse, fine = (1e-4 / cell_current(newton.converge(ideal, r)) for r in (2, 4))
    assert fine == pytest.approx(exact, rel=0.01)
    assert (4 * fine - coarse) / 3 == pytest.approx(exact, rel=1e-3)


def test_one_dimensional_transport_is_exact():
    # With equal molar masses, a uniform pressure gradient gives plug flow along the electrode, in which
    # x = exp(u s / D) carries no net reactant: convection and diffusion cancel.
    base = materials.paper(DESIGN)
    air = replace(base.air, reactant_mass=base.air.carrier_mass)
    u, gradient = unknowns(2), 50.0
    equations = Equations(u, replace(base, air=air))
    speed, diffusivity = materials.PERMEABILITY / materials.VISCOSITY * gradient, air.diffusivity * 0.4**1.5
    along = u.grid.centres(mesh.X)[np.unravel_index(u.fraction.cells, u.grid.zone.shape)[0]]
    state = np.zeros(u.size)
    state[u.pressure.span], state[u.fraction.span] = (
        -gradient * along,
        0.02 + 0.05 * np.exp(speed * along / diffusivity),
    )
    gas, reactant = (flow.value for flow in equations.gas(state))
    faces = u.fraction.faces
    chosen = (faces.axis == mesh.X) & (u.grid.zone.take(faces.a) == mesh.CATHODE)
    area = (u.grid.widths(mesh.Y) * u.grid.widths(mesh.Z)).take(faces.a[chosen])
    assert gas[chosen] / area == pytest.approx(base.concentration * speed, rel=1e-9)
    assert reactant[chosen] / gas[chosen] == pytest.approx(0.02, rel=1e-8)


def test_fuel_follows_the_one_dimensional_convection_diffusion_reaction_solution():
    # A slow, uniform reaction and equal molar masses leave N x' - c D A x'' = -q along the fuel channel,
    # with the inlet's fraction fixed and no diffusion at the outlet.
    base = materials.paper(DESIGN | {"porosity": 0.8})
    fuel = replace(base.fuel, reactant_mass=base.fuel.carrier_mass, pressure_drop=6.0)
    solution = newton.converge(replace(base, fuel=fuel, cathode_exchange=1e3), 3)
    u, length = solution.equations.unknowns, mesh.LENGTH
    duct, porous = mesh.CHANNEL**2 / 2, mesh.THICKNESS * mesh.HALF_WIDTH
    permeance = 0.035144 * mesh.CHANNEL**2 * duct + materials.PERMEABILITY * porous
    flow = base.concentration * permeance / materials.VISCOSITY * fuel.pressure_drop / length
    reach = base.concentration * fuel.diffusivity * (duct + 0.8**1.5 * porous) / flow
    sink = cell_current(solution) * mesh.HALF_WIDTH / (2 * FARADAY)
    s = u.grid.centres(mesh.X)
    exact = sink / flow * (s - reach * np.exp(-length / reach) * np.expm1(s / reach))
    used = fuel.inlet - np.nanmean(u.fraction.on_grid(solution.state)[:, u.grid.rows(mesh.FUEL)], axis=(1, 2))
    assert used == pytest.approx(exact, abs=0.02 * exact.max())


@pytest.mark.parametrize("cells", [1, 4, 9])
def test_duct_carries_poiseuilles_flow_on_any_mesh(cells):
    odd = np.arange(1, 100, 2)
    exact = (1 - 192 / np.pi**5 * (np.tanh(odd * np.pi / 2) / odd**5).sum()) / 12
    assert materials.duct_permeability(1.0, cells).mean() == pytest.approx(exact, rel=1e-5)


def test_electrolyte_obeys_ohms_law_between_its_boundaries():
    fields = nodal(solve(DESIGN, 1))
    drop = fields["potential"][:, 3] - fields["potential"][:, 5]
    assert 5 * drop / mesh.THICKNESS == pytest.approx(fields["current"][:, 3:5].mean(axis=1))


@pytest.mark.parametrize("preset", materials.MATERIALS)
def test_every_corner_of_the_wide_range_converges(preset):
    for corner in product(*WIDE_RANGES.values()):
        solution = solve(dict(zip(WIDE_RANGES, corner, strict=True)), 2, preset)
        assert solution.equations.imbalance(solution.state) < 1e-6


@pytest.mark.parametrize(("preset", "sign"), [("paper", -1), ("thermal", 1)])
def test_only_the_thermal_cell_gains_power_with_heat(preset, sign):
    currents = [cell_current(solve(DESIGN | {"temperature": t}, 1, preset)) for t in (800, 973, 1073, 1173, 1273)]
    assert (np.sign(np.diff(currents)) == sign).all()


def test_thermal_equilibrium_matches_tabulated_gibbs_energy():
    cell = materials.thermal(DESIGN | {"temperature": 1000.0})
    activities = cell.fuel.inlet / (1 - cell.fuel.inlet) * (1.01325 * cell.air.inlet) ** 0.5
    steam = 192_590  # J/mol released in forming steam at 1000 K and 1 bar
    assert 2 * FARADAY * cell.equilibrium == pytest.approx(steam + 8314.46 * np.log(activities), rel=1e-3)


def test_a_solve_that_runs_out_of_steps_gives_no_numbers(monkeypatch):
    monkeypatch.setattr(newton, "MAX_STEPS", 2)
    with pytest.raises(FinefieldError, match=r"failed at porosity = 0.4.*did not converge"):
        FuelCell()(DESIGN, 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"voltage": 1e3}, "solve failed"),
        ({"temperature": 1e300}, "solve failed"),
        ({"porosity": 0.0}, "porosity above 0"),
        ({"pressure": -1.0}, "positive"),
        ({"voltage": np.nan}, "finite number"),
    ],
)
def test_impossible_designs_are_refused(change, message):
    with pytest.raises(FinefieldError, match=message):
        FuelCell()(DESIGN | change, 0)
