"""Material properties at one design, in SI units. docs/fuel-cell.md gives each value's source."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.constants import R, atm, value

FARADAY: float = value("Faraday constant")
PERMEABILITY, VISCOSITY = 1e-10, 3e-5
MOLAR_MASS = {"H2": 2.016e-3, "O2": 31.999e-3, "N2": 28.013e-3, "H2O": 18.015e-3}
DIFFUSION_VOLUME = {"H2": 6e-6, "O2": 16.6e-6, "N2": 17.9e-6, "H2O": 12.7e-6}


@dataclass(frozen=True)
class Gas:
    """A reactant in a carrier of fixed composition."""

    inlet: float  # the reactant's mole fraction
    reactant_mass: float  # kg/mol
    carrier_mass: float
    diffusivity: float  # m²/s, in the open channel
    pressure_drop: float  # Pa, from inlet to outlet


@dataclass(frozen=True)
class Materials:
    """Everything that the equations need to know about one design."""

    voltage: float
    equilibrium: float  # V: the cathode's equilibrium potential at the inlet compositions; the anode's is zero
    thermal_voltage: float  # RT/F
    concentration: float  # mol/m³
    porosity: float
    fuel: Gas
    air: Gas
    anode_exchange: float = 1e8  # A/m³: exchange current density times specific area
    cathode_exchange: float = 1e7
    electrolyte_conductivity: float = 5.0  # S/m, ionic
    electrode_conductivity: float = 1.0  # S/m, ionic
    solid_conductivity: float = 1000.0  # S/m, electronic


def binary_diffusivity(first: str, second: str, temperature: float, pressure: float) -> float:
    """Fuller's correlation, in m²/s, for kelvin and pascals."""
    masses = np.sqrt(1 / MOLAR_MASS[first] + 1 / MOLAR_MASS[second])
    size = np.cbrt(DIFFUSION_VOLUME[first]) + np.cbrt(DIFFUSION_VOLUME[second])
    return 3.16e-8 * temperature**1.75 * masses / (pressure * size**2)


def _gas(mass_fractions: dict[str, float], temperature: float, pressure: float, pressure_drop: float) -> Gas:
    """The first species is the reactant. It meets the others' resistances to diffusion in series."""
    moles = {name: share / MOLAR_MASS[name] for name, share in mass_fractions.items()}
    reactant, *others = moles
    carrier = {name: moles[name] / sum(moles[other] for other in others) for name in others}
    resistance = sum(x / binary_diffusivity(reactant, name, temperature, pressure) for name, x in carrier.items())
    return Gas(
        inlet=moles[reactant] / sum(moles.values()),
        reactant_mass=MOLAR_MASS[reactant],
        carrier_mass=sum(x * MOLAR_MASS[name] for name, x in carrier.items()),
        diffusivity=1 / resistance,
        pressure_drop=pressure_drop,
    )


def paper(design: Mapping[str, float]) -> Materials:
    """Nothing is thermally activated, so a colder cell, with its denser gas, is better."""
    temperature, pressure = design["temperature"], design["pressure"] * atm
    return Materials(
        voltage=design["voltage"],
        equilibrium=1.0,
        thermal_voltage=R * temperature / FARADAY,
        concentration=pressure / (R * temperature),
        porosity=design["porosity"],
        fuel=_gas({"H2": 0.40, "H2O": 0.60}, temperature, pressure, 2.0),
        air=_gas({"O2": 0.15, "H2O": 0.37, "N2": 0.48}, temperature, pressure, 6.0),
    )


def thermal(design: Mapping[str, float]) -> Materials:
    """Arrhenius conductivity and kinetics, and Nernst's equilibrium potential: a hotter cell gives more power."""
    base, temperature = paper(design), design["temperature"]

    def activation(energy: float) -> float:
        return np.exp(-energy / R * (1 / temperature - 1 / 1073))

    electrolyte = 3.3e4 * np.exp(-85634 / (R * temperature))
    quotient = base.fuel.inlet / (1 - base.fuel.inlet) * np.sqrt(base.air.inlet * design["pressure"] * atm / 1e5)
    return replace(
        base,
        equilibrium=1.2877 - 2.9e-4 * temperature + base.thermal_voltage / 2 * np.log(quotient),
        anode_exchange=base.anode_exchange * activation(100e3),
        cathode_exchange=base.cathode_exchange * activation(120e3),
        electrolyte_conductivity=electrolyte,
        electrode_conductivity=electrolyte / 5,
        # At the paper's flows a hot cell runs out of oxygen, and the supply, not the materials, would set its power.
        fuel=replace(base.fuel, pressure_drop=20.0),
        air=replace(base.air, pressure_drop=60.0),
    )


MATERIALS: dict[str, Callable[[Mapping[str, float]], Materials]] = {"paper": paper, "thermal": thermal}


def duct_permeability(side: float, cells: int) -> np.ndarray:
    """(cells, cells) means of k in u = -(k/μ) dp/dx, for laminar flow in a square duct.

    Cell means of the Fourier series make the flow rate exact on any mesh.
    """
    modes = np.arange(1, 200, 2)
    means = -np.diff(np.cos(np.pi * np.outer(np.linspace(0, 1, cells + 1), modes)), axis=0) * cells / (np.pi * modes)
    amplitudes = 16 * side**2 / (np.pi**4 * np.outer(modes, modes) * np.add.outer(modes**2, modes**2))
    return means @ amplitudes @ means.T
