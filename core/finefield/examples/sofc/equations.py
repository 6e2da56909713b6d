"""The finite-volume balances of charge, gas and reactant, with their exact Jacobian.

Each balance is a sum of flows: through the cell's faces, and into its reaction. A flow leaves one cell and enters
another, so the scheme conserves by construction.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from finefield.examples.sofc.materials import FARADAY, PERMEABILITY, VISCOSITY, Materials, duct_permeability
from finefield.examples.sofc.mesh import AIR, ANODE, CATHODE, CHANNEL, ELECTROLYTE, FUEL, X
from finefield.examples.sofc.unknowns import Unknown, Unknowns


@dataclass(frozen=True)
class Flow:
    """Flows, and their derivatives: `slopes[k]` is with respect to the unknowns at `places[k]`."""

    value: np.ndarray
    places: tuple[np.ndarray, ...]
    slopes: tuple[np.ndarray, ...]


def bernoulli(peclet: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """B(P) = P / (exp(P) - 1) and its derivative."""
    small = np.abs(peclet) < 1e-4
    safe = np.where(small, 1.0, peclet)
    value = safe / np.expm1(np.minimum(safe, 700))
    slope = value * ((1 - value) / safe - 1)
    return np.where(small, 1 - peclet / 2 + peclet**2 / 12, value), np.where(small, peclet / 6 - 0.5, slope)


class Equations:
    """The discrete equations of one design on one mesh."""

    def __init__(self, unknowns: Unknowns, materials: Materials) -> None:
        self.unknowns, self.materials = unknowns, materials
        self._prepare_charge()
        self._prepare_gas()
        self._prepare_reactions()

    def _prepare_charge(self) -> None:
        u, m, zone = self.unknowns, self.materials, self.unknowns.grid.zone
        self.ionic_conductivity = np.where(zone == ELECTROLYTE, m.electrolyte_conductivity, m.electrode_conductivity)
        self.ionic = u.ion.faces.conductance(self.ionic_conductivity)
        self.electronic = u.solid.faces.conductance(np.full(zone.shape, m.solid_conductivity))
        self.rib_potential = np.where(zone.take(u.solid.faces.a) == CATHODE, m.voltage, 0.0)

    def _prepare_gas(self) -> None:
        m, mesh, faces = self.materials, self.unknowns.grid, self.unknowns.pressure.faces
        zone, across = mesh.zone, 2 * mesh.refinement
        channel = (zone == FUEL) | (zone == AIR)
        profile = duct_permeability(CHANNEL, 2 * across)[:, across:].reshape(across, 2, across).mean(axis=1)
        crosswise = np.where(channel, profile.mean(), PERMEABILITY)
        lengthwise = crosswise.copy()
        lengthwise[:, :across, :across] = lengthwise[:, -across:, :across] = profile
        permeance = np.where(faces.axis == X, faces.conductance(lengthwise), faces.conductance(crosswise))
        self.darcy = m.concentration / VISCOSITY * permeance

        diffusivity = np.where(zone <= ANODE, m.fuel.diffusivity, m.air.diffusivity)
        self.diffusive = m.concentration * faces.conductance(diffusivity * np.where(channel, 1, m.porosity**1.5))

        self.fuel_side = fuel = zone.take(faces.a) <= ANODE
        self.inlet = (faces.a == faces.b) & (fuel == (faces.a < zone[0].size))
        self.inlet_fraction = np.where(fuel, m.fuel.inlet, m.air.inlet)
        self.opening_pressure = self.inlet * np.where(fuel, m.fuel.pressure_drop, m.air.pressure_drop)
        # The mean molar mass is proportional to 1 + mass_slope * fraction.
        self.mass_slope = np.where(fuel, *(gas.reactant_mass / gas.carrier_mass - 1 for gas in (m.fuel, m.air)))

    def _prepare_reactions(self) -> None:
        u, m = self.unknowns, self.materials
        self.at_anode = anode = u.grid.zone.take(u.sites) == ANODE
        self.exchange = np.where(anode, m.anode_exchange, m.cathode_exchange) * u.grid.volumes.take(u.sites)
        # What one ampere of oxidation takes from each field. The anode swaps hydrogen for as much steam.
        oxygen = -1 / (4 * FARADAY)
        taken = (-1.0, 1.0, np.where(anode, 0.0, oxygen), np.where(anode, 1 / (2 * FARADAY), oxygen))
        rows = np.concatenate([field.index.take(u.sites) for field in u.fields])
        columns = np.tile(np.arange(len(anode), dtype=np.int32), 4)
        reactions = sparse.csr_array(
            (np.concatenate(np.broadcast_arrays(*taken)), (rows, columns)), (u.size, len(anode))
        )
        self.balance = sparse.hstack([u.outflow, reactions], format="csr")

    def cold_start(self) -> np.ndarray:
        """Ribs' potentials in the electrodes, and inlet gas everywhere."""
        u, m = self.unknowns, self.materials
        state = np.zeros(u.size)
        state[u.solid.span] = np.where(u.grid.zone.take(u.solid.cells) == CATHODE, m.voltage, 0)
        state[u.fraction.span] = np.where(u.grid.zone.take(u.fraction.cells) <= ANODE, m.fuel.inlet, m.air.inlet)
        return state

    def overpotential(self, state: np.ndarray) -> np.ndarray:
        """η = φ_solid - φ_ion - E_eq at each site, in V."""
        u = self.unknowns
        difference = state[u.solid.index.take(u.sites)] - state[u.ion.index.take(u.sites)]
        return difference - np.where(self.at_anode, 0, self.materials.equilibrium)

    def reaction(self, state: np.ndarray) -> Flow:
        """Butler-Volmer oxidation current at each site, in A. It is linear in the fraction, which may reach 1e-10."""
        u, m, anode = self.unknowns, self.materials, self.at_anode
        places = tuple(field.index.take(u.sites) for field in (u.ion, u.solid, u.fraction))
        x, eta = state[places[2]], self.overpotential(state) / m.thermal_voltage
        up, down = np.where(anode, 0.5, 3.5), np.where(anode, 1.5, 0.5)
        forward, backward = self.exchange * np.exp(up * eta), self.exchange * np.exp(-down * eta)
        oxidation = forward * np.where(anode, x / m.fuel.inlet, 1)
        reduction = backward * np.where(anode, (1 - x) / (1 - m.fuel.inlet), x / m.air.inlet)
        by_eta = (up * oxidation + down * reduction) / m.thermal_voltage
        by_x = np.where(anode, forward / m.fuel.inlet + backward / (1 - m.fuel.inlet), -backward / m.air.inlet)
        return Flow(oxidation - reduction, places, (-by_eta, by_eta, by_x))

    def gas(self, state: np.ndarray) -> tuple[Flow, Flow]:
        """Molar flows of all gas, N = -c (k/μ) grad p + c D grad ln M, and of reactant, x N - c D grad x, in mol/s."""
        x = self.unknowns.fraction
        viscous = _conduction(self.unknowns.pressure, state, self.darcy, self.opening_pressure)
        # At an outlet b is a, so nothing diffuses there.
        x_a, x_b, free = state[x.a], np.where(self.inlet, self.inlet_fraction, state[x.b]), ~self.inlet
        mass_a, mass_b = 1 + self.mass_slope * x_a, 1 + self.mass_slope * x_b
        total = viscous.value + self.diffusive * np.log(mass_b / mass_a)
        drift = self.diffusive * self.mass_slope
        slopes = (*viscous.slopes, -drift / mass_a, free * drift / mass_b)

        # Scharfetter and Gummel's flux is exact for steady convection and diffusion between the two centres.
        weight, weight_slope = bernoulli(total / self.diffusive)
        mixing = self.diffusive * weight
        carried = x_a + weight_slope * (x_a - x_b)
        p_a, p_b, by_a, by_b = (carried * slope for slope in slopes)
        reactant_slopes = (p_a, p_b, by_a + total + mixing, by_b - free * mixing)
        places = (*viscous.places, x.a, x.b)
        return Flow(total, places, slopes), Flow(total * x_a + mixing * (x_a - x_b), places, reactant_slopes)

    def flows(self, state: np.ndarray) -> tuple[Flow, ...]:
        """Ionic current, electronic current, gas, reactant and reaction."""
        ionic = _conduction(self.unknowns.ion, state, self.ionic, 0.0)
        electronic = _conduction(self.unknowns.solid, state, self.electronic, self.rib_potential)
        return ionic, electronic, *self.gas(state), self.reaction(state)

    def linearise(self, state: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        """The residual and its Jacobian.

        Each reactant balance has the cell's fraction times its gas balance taken off. That changes no solution, and
        leaves the fraction almost independent of the pressure, which the linear solver relies on.
        """
        u, flows = self.unknowns, self.flows(state)
        gap = u.fraction.span.start - u.pressure.span.start
        mix = sparse.diags_array(
            [1.0, -np.r_[np.zeros(u.pressure.span.start), state[u.fraction.span]]],
            offsets=[0, -gap],
            shape=(u.size, u.size),
            format="csr",
        )
        balances = self.balance @ np.concatenate([flow.value for flow in flows])
        jacobian = (mix @ self.balance) @ _derivatives(flows, u.size)
        by_fraction = np.r_[np.zeros(u.fraction.span.start), balances[u.pressure.span]]
        jacobian.setdiag(jacobian.diagonal() - by_fraction)
        return mix @ balances, jacobian

    def imbalance(self, state: np.ndarray) -> float:
        """The worst mismatch between the current through each rib, the reactions, and the net supply of each reactant.

        It is a share of the cell's current, or of 1e-5 A (2 A/m²) near open circuit.
        """
        u = self.unknowns
        _, electronic, _, reactant, reaction = (flow.value for flow in self.flows(state))
        contact, opening = u.solid.a == u.solid.b, u.fraction.a == u.fraction.b
        anode_rib = u.grid.zone.take(u.solid.faces.a) == ANODE
        currents = [
            reaction[self.at_anode].sum(),
            -reaction[~self.at_anode].sum(),
            -electronic[contact & anode_rib].sum(),
            electronic[contact & ~anode_rib].sum(),
            -2 * FARADAY * reactant[opening & self.fuel_side].sum(),
            -4 * FARADAY * reactant[opening & ~self.fuel_side].sum(),
        ]
        return np.ptp(currents) / max(abs(currents[0]), 1e-5)


def _conduction(field: Unknown, state: np.ndarray, conductance: np.ndarray, outside: np.ndarray | float) -> Flow:
    """Flow down a gradient, towards the value `outside` at boundary faces."""
    inner = field.a != field.b
    drop = state[field.a] - np.where(inner, state[field.b], outside)
    return Flow(conductance * drop, (field.a, field.b), (conductance, -conductance * inner))


def _derivatives(flows: tuple[Flow, ...], size: int) -> sparse.csr_array:
    """The (flows, unknowns) matrix of slopes."""
    slopes = np.concatenate([np.column_stack(flow.slopes).ravel() for flow in flows])
    places = np.concatenate([np.column_stack(flow.places).ravel() for flow in flows])
    lengths = np.repeat([0] + [len(flow.places) for flow in flows], [1] + [len(flow.value) for flow in flows])
    return sparse.csr_array((slopes, places, lengths.cumsum(dtype=np.int32)), (len(lengths) - 1, size))
