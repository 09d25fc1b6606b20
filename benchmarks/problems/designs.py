"""Published engineering designs, in the units of their sources.

Each function returns the objective and the constraints, which are met at or below 0. The optima are
the best that SciPy's SLSQP finds from many starts, over the promising discrete choices.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import exp, log, log10, pi, sqrt

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.distributions import CategoricalDistribution as Choice
from optuna.distributions import FloatDistribution as Real
from optuna.distributions import IntDistribution as Whole
from problems import SUITE, Problem

from benchmarks.problems.functions import FUNCTIONS


@dataclass(frozen=True)
class Design:
    evaluate: Callable[..., tuple[float, list[float]]]
    space: tuple[BaseDistribution, ...]
    optimum: float
    budget: int

    def objective(self, trial) -> float:
        x = [trial._suggest(f"x{i:02}", d) for i, d in enumerate(self.space)]
        value, constraints = self.evaluate(*x)
        for j, constraint in enumerate(constraints):
            trial.set_constraint(f"c{j:02}", constraint)
        return float(value)

    def __call__(self) -> Problem:
        return Problem(self.objective, self.optimum, self.budget)


OWN: dict[str, Design] = {}


def design(optimum: float, budget: int, *space: BaseDistribution):
    def register(evaluate):
        OWN[evaluate.__name__.replace("_", "-")] = Design(evaluate, space, optimum, budget)

    return register


@design(1.508652, 40, Real(0.2, 4), Real(0.1, 1.6))
def two_bar_truss(area, span):
    """Svanberg (1987)."""
    length = sqrt(1 + span**2)
    return area * length, [0.124 * length * (8 + s / span) / area - 1 for s in (1, -1)]


@design(263.89584, 40, Real(1e-3, 1), Real(1e-3, 1))
def three_bar_truss(outer, middle):
    """Nowacki (1974)."""
    stiffness = sqrt(2) * outer**2 + 2 * outer * middle
    stresses = (sqrt(2) * outer + middle) / stiffness, middle / stiffness
    stresses += (1 / (sqrt(2) * middle + outer),)
    return 100 * (2 * sqrt(2) * outer + middle), [2 * stress - 2 for stress in stresses]


@design(26.531328, 40, Real(2, 14), Real(0.2, 0.8))
def tubular_column(diameter, wall):
    """Rao, Engineering Optimization."""
    stress = 2500 / (pi * diameter * wall)
    buckling = pi**2 * 0.85e6 * (diameter**2 + wall**2) / (8 * 250**2)
    return 9.82 * diameter * wall + 2 * diameter, [stress - 500, stress - buckling]


@design(0.01307412, 40, Real(10, 80), Real(10, 50), Real(0.9, 5), Real(0.9, 5))
def i_beam(height, width, web, flange):
    """Gold and Krishnamurty (1997)."""
    inner = height - 2 * flange
    inertia = web * inner**3 + 2 * width * flange * (4 * flange**2 + 3 * height * inner)
    stress = 18e4 * height / inertia + 15e3 * width / (inner * web**3 + 2 * flange * width**3)
    return 60_000 / inertia, [2 * width * flange + web * inner - 300, stress - 16]


@design(6.842958, 50, Real(1, 100), Real(1, 100), Real(1, 100), Real(0.1, 5))
def bulkhead(width, depth, length, plate):
    """A tanker's corrugated bulkhead, by Kvalie (1967)."""
    pitch = width + sqrt(abs(length**2 - depth**2))
    return 5.885 * plate * (width + length) / pitch, [
        8.94 * pitch - plate * depth * (0.4 * width + length / 6),
        2.2 * (8.94 * pitch) ** (4 / 3) - plate * depth**2 * (0.2 * width + length / 12),
        0.0156 * width + 0.15 - plate,
        0.0156 * length + 0.15 - plate,
        1.05 - plate,
        depth - length,
    ]


@design(1.3399564, 50, *[Real(0.01, 100)] * 5)
def hollow_cantilever(*sides):
    """Fleury and Braibant (1986). Its constraint spans thirteen orders of magnitude."""
    return 0.0624 * sum(sides), [np.dot([61, 37, 19, 7, 1], np.power(sides, -3.0)) - 1]


@design(2964895.4, 40, Real(20, 50), Real(1, 10), Real(20, 50), Real(0.1, 60))
def gas_pipeline(length, ratio, diameter, flow):
    """Beightler and Phillips (1976)."""
    cost = 8.61e5 * length**0.5 * ratio * diameter ** (-2 / 3) / flow**0.5 + 3.69e4 * diameter
    return cost + (7.72e8 * ratio**0.219 - 765.43e6) / length, [(flow + 1) / ratio**2 - 1]


@design(-0.38881143, 40, Real(1e-5, 16), Real(1e-5, 16))
def reactor_network(first, second):
    """Manousiouthakis and Sourlas (1992), with the balances solved. It has three minima."""
    a, b = 1.0, 0.0
    for volume, forming, decaying in (first, 1, 1), (second, 0.99, 0.9):
        left = a / (1 + 0.09755988 * forming * volume)
        a, b = left, (b + a - left) / (1 + 0.0391908 * decaying * volume)
    return -b, [sqrt(first) + sqrt(second) - 4]


@design(135.07596, 60, *[Real(1, 20)] * 4, *[Real(0.2, 2)] * 2)
def transformer(a, b, c, d, flux, current):
    """Hock and Schittkowski (1981), problem 93. The upper bounds are ours."""
    iron, copper = a * d * (a + b + c), b * c * (a + 1.57 * b + d)
    cost = (0.0204 + 0.0607 * flux**2) * iron + (0.0187 + 0.0437 * current**2) * copper
    losses = 0.00062 * flux**2 * iron + 0.00058 * current**2 * copper
    return cost, [2.07 - 0.001 * a * b * c * d * flux * current, losses - 1]


@design(3.9511634, 70, *[Real(0.1, 10)] * 8)
def two_reactors(*x):
    """Hock and Schittkowski (1981), problem 104."""
    made, rate, time, size = np.reshape(x, (4, 2))
    balances = 0.0588 * time * size + 0.1 * made.cumsum() - 1
    kinetics = (4 * rate + 2 / rate**0.71) / time + 0.0588 * size / rate**1.3 - 1
    return 10 + np.sum(0.4 * (made / size) ** 0.67 - made), [*balances, *kinetics]


@design(1625.4428, 70, Real(1, 16), Real(1, 16), Real(1e-6, 16e-6), Real(1, 16))
def thrust_bearing(outer, recess, viscosity, flow):
    """Siddall (1982). Its constraints differ in size by ten orders of magnitude."""
    recess *= 1 - 1e-9 * (recess == outer)  # equal radii would divide by zero
    warming = 2 * (10 ** ((10.04 - log10(log10(8.122e6 * viscosity + 0.8))) / 3.55) - 560)
    friction = 9336 * flow * 0.0307 * 0.5 * warming
    film = (25 * pi) ** 2 * 2 * pi * viscosity / friction * (outer**4 - recess**4) / 4
    pressure = 6 * viscosity * flow / (pi * film**3) * log(outer / recess)
    area = pi * (outer**2 - recess**2)
    load = pressure * area / (2 * log(outer / recess))
    return (flow * pressure / 0.7 + friction) / 12, [
        101_000 - load,
        pressure - 1000,
        warming - 50,
        0.001 - film,
        recess - outer,
        0.0307 / (386.4 * pressure) * (flow / (2 * pi * outer * film)) ** 2 - 0.001,
        load / area - 5000,
    ]


_STEEL = Choice([6, 6.16, 6.32, 6.6, 7, 7.11, 7.2, 7.8, 7.9, 8, 8.4])


@design(359.208, 40, _STEEL, Whole(28, 40), Real(5, 10))
def concrete_beam(steel, depth, width):
    """Amir and Hasegawa (1989)."""
    strength = 180 + 7.375 * steel**2 / width - steel * depth
    return 29.4 * steel + 0.6 * depth * width, [depth / width - 4, strength]


@design(6059.7143, 60, *[Real(0.0625, 6.1875, step=0.0625)] * 2, *[Real(10, 200)] * 2)
def rolled_vessel(shell, head, radius, length):
    """Sandgren's (1990) pressure vessel, with plates in sixteenths of an inch."""
    cost = (0.6224 * shell * length + 1.7781 * head * radius + 19.84 * shell**2) * radius
    volume = pi * radius**2 * (length + 4 * radius / 3)
    limits = [0.0193 * radius - shell, 0.00954 * radius - head, 1_296_000 - volume]
    return cost + 3.1661 * shell**2 * length, limits


_WIRES = Choice([0.207, 0.225, 0.244, 0.263, 0.283, 0.307, 0.331, 0.362, 0.394, 0.4375, 0.5])


@design(2.6585592, 50, Whole(1, 70), Real(0.6, 3), _WIRES)
def coil_spring(coils, diameter, wire):
    """Sandgren (1990), with the standard wires that are thick enough."""
    index = diameter / wire
    stress = 8000 * ((4 * index - 1) / (4 * index - 4) + 0.615 / index) * index / (pi * wire**2)
    rate = 11.5e6 * wire / (8 * coils * index**3)
    length = 1000 / rate + 1.05 * (coils + 2) * wire
    limits = [stress - 189_000, length - 14, 3 - index, 300 / rate - 6, 1.25 - 700 / rate]
    return pi**2 * diameter * wire**2 * (coils + 2) / 4, limits


_CLUTCH = Whole(60, 80), Whole(90, 110), Real(1, 3, step=0.5), Whole(600, 1000, step=10)


@design(0.31365661, 40, *_CLUTCH, Whole(2, 9))
def clutch_brake(inner, outer, thickness, force, surfaces):
    """Osyczka (2002)."""
    area = pi * (outer**2 - inner**2)
    radius = 2 * pi * (outer**3 - inner**3) / (3000 * area)
    torque, pressure, speed = 0.5 * force * surfaces * radius, force / area, 250 * pi / 30
    return 7.8e-6 * area * thickness * (surfaces + 1), [
        20 + inner - outer,
        (surfaces + 1) * (thickness + 0.5) - 30,
        pressure - 1,
        pressure * speed * radius - 10,
        55 * speed / (torque + 3) - 15,
        60 - torque,
    ]


_WIDTHS = Whole(1, 5), *[Choice([2.4, 2.6, 2.8, 3.1])] * 2, *[Real(1, 5)] * 2
_HEIGHTS = *[Whole(45, 60, step=5)] * 2, Whole(30, 65), *[Real(30, 65)] * 2


@design(64334.642, 60, *_WIDTHS, *_HEIGHTS)
def stepped_cantilever(*x):
    """Thanedar and Vanderplaats (1995)."""
    width, height = np.reshape(x, (2, 5))
    stress = 6 * 50_000 * np.arange(500, 0, -100) / (width * height**2)
    deflection = 1e4 * np.dot([61, 37, 19, 7, 1], 1 / (width * height**3))
    return 100 * width @ height, [*(stress - 14_000), *(height / width - 20), deflection - 2.7]


@design(1.0765431, 40, Real(0.2, 1), Real(-2.22554, -1), Whole(0, 1))
def flow_sheet(a, b, unit):
    """Floudas (1995)."""
    limits = [-exp(a - 0.2) - b, b + 1.1 * unit + 1, a - 1.2 * unit - 0.2]
    return 5 * (a - 0.5) ** 2 - 0.7 * unit + 0.8, limits


@design(4.5795824, 50, Real(0, 1.2), Real(0, 1.8), Real(0, 2.5), *[Whole(0, 1)] * 4)
def process_synthesis(a, b, c, p, q, r, s):
    """Yuan et al. (1988)."""
    cost = np.square(np.subtract([a, b, c, p, q, r], [1, 2, 3, 1, 2, 1])).sum() - log(s + 1)
    sums = [a + b + c + p + q + r, r + a**2 + b**2 + c**2, p + a, q + b, r + c, s + a]
    sums += [q + b**2, r + c**2, q + c**2]
    return cost, np.subtract(sums, [5, 5.5, 1.2, 1.8, 2.5, 1.2, 1.64, 4.25, 4.64]).tolist()


# g4 is Himmelblau's process design, and g10 a train of heat exchangers.
DESIGNS = {name: SUITE[name] for name in ("spring", "welded-beam", "speed-reducer", "g4")}
DESIGNS |= {"g10": FUNCTIONS["g10"], **OWN}
