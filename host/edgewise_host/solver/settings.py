"""What a user can ask of the solver. Whatever is left as None is chosen from the data."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, get_args

import numpy as np

from edgewise_shared.errors import SettingError

Prior = Literal["log-degree", "fixed-total"]
Penalty = Literal["smooth", "switching"]
Solver = Literal["dual", "primal-dual"]
AllowedEdges = Sequence[Sequence[str | int]] | np.ndarray | str | os.PathLike[str]

_WIDEST = 1e130


@dataclass(frozen=True)
class SolverSettings:
    window: int | None = None
    """Samples in each window."""
    penalty: Penalty = "smooth"
    prior: Prior = "log-degree"
    degree: float | None = None
    """The mean number of edges at a channel. It sets beta."""
    alpha: float | None = None
    beta: float | None = None
    gamma: float | None = None
    """The coupling along time: 0 for independent windows, infinity for a static graph."""
    scaling: bool = True
    """Standardise each channel, by its mean and deviation around each window."""
    edges: AllowedEdges | None = None
    """The only edges allowed: pairs of channel names or indices, a boolean matrix, or a CSV file of names."""
    neighbours: int | None = None
    """Allow only the edges from each channel to this many nearest ones."""
    solver: Solver = "dual"
    threads: int | None = None

    @classmethod
    def given(cls, **settings: Any) -> SolverSettings:
        known = [field.name for field in fields(cls)]
        if unknown := settings.keys() - known:
            raise SettingError(f"There is no setting named {min(unknown)}. Choose from: {', '.join(known)}.")
        return cls(**settings)

    def __post_init__(self) -> None:
        for name, kind in (("penalty", Penalty), ("prior", Prior), ("solver", Solver)):
            if getattr(self, name) not in get_args(kind):
                raise SettingError(f"{name} cannot be {getattr(self, name)!r}. Choose {' or '.join(get_args(kind))}.")
        for name in ("window", "neighbours", "threads"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Integral) and int(value) >= 1):
                raise SettingError(f"{name} cannot be {value!r}. Give a whole number, 1 or more.")
        for name in ("degree", "alpha", "beta"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 1 / _WIDEST <= float(value) <= _WIDEST):
                raise SettingError(f"{name} cannot be {value!r}. Give a positive number, or leave it out.")
        if self.gamma not in (None, math.inf) and not (isinstance(self.gamma, Real) and 0 <= self.gamma <= _WIDEST):
            raise SettingError(f"gamma cannot be {self.gamma!r}. Give 0, a positive number or inf, or leave it out.")
        if self.degree is not None and self.beta is not None:
            raise SettingError("degree and beta both set how dense the graph is. Give only one of them.")
        if self.edges is not None and self.neighbours is not None:
            raise SettingError("edges and neighbours both set the allowed edges. Give only one of them.")
