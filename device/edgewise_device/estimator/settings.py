"""What a user can set about the estimator."""

import math
from typing import Any, Literal

import msgspec

from edgewise_shared.errors import SettingError, check_rules

MIN_MEMORY = 200
MAX_LAG = 1_000_000


class EstimatorSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The `[estimator]` table of the settings file, and the keywords of `OnlineEstimator`."""

    method: Literal["kernel", "subgradient"] = "kernel"
    false_link_rate: float = 0.05
    """The chance that a graph of unrelated channels shows any link."""
    max_lag: int | None = None
    """The longest delay to look for, in samples. Like the next two, it is automatic for each channel if None."""
    memory: int | None = None
    """The age in samples at which a sample's weight has fallen to 1/e. 0 never forgets."""
    average: int | None = None
    """Average this many samples into one, which fixes every pace. `max_lag` and `memory` then count such means."""
    forbid: tuple[tuple[str, str], ...] = ()
    """Links known to be impossible, as (source, target). "*" stands for every channel."""
    budget_mb: int = 1024
    """Refuse to start if the buffers need more than this."""

    # Algorithm 1 of the paper only.
    step_size: float = 0.1
    """mu"""
    sparsity: float = 0.03
    """eta"""
    kernel_width: float = 3.0
    """sigma"""
    coherence: float = 0.7
    """xi"""
    threshold: float = 0.25
    """tau"""
    atoms: int = 9

    def __post_init__(self) -> None:
        rules = {
            "false_link_rate": (1e-12 <= self.false_link_rate <= 0.5, "from 1e-12 to 0.5"),
            "max_lag": (self.max_lag is None or 1 <= self.max_lag <= MAX_LAG, f"from 1 to {MAX_LAG:,}"),
            "memory": (not self.memory or self.memory >= MIN_MEMORY, f"0 (never forget) or at least {MIN_MEMORY}"),
            "average": (self.average is None or 1 <= self.average <= 1_000_000, "from 1 to 1,000,000"),
            "budget_mb": (self.budget_mb >= 1, "at least 1"),
            "step_size": (0 < self.step_size < math.inf, "above 0"),
            "sparsity": (0 <= self.sparsity < math.inf, "0 or more"),
            "kernel_width": (0 < self.kernel_width < math.inf, "above 0"),
            "coherence": (0 <= self.coherence <= 1, "from 0 to 1"),
            "threshold": (0 <= self.threshold < math.inf, "0 or more"),
            "atoms": (self.atoms >= 1, "at least 1"),
        }
        check_rules(self, rules)

    def check_budget(self, needed_bytes: int, channels: int) -> None:
        if needed_bytes > self.budget_mb * 10**6:
            raise SettingError(
                f"The {self.method} method needs {needed_bytes:,} bytes for {channels} channels, over the budget of "
                f"{self.budget_mb:,} MB. Use fewer channels{' or the default method' * (self.method != 'kernel')}, "
                "or raise budget_mb."
            )

    def changed(self, **changes: Any) -> EstimatorSettings:
        """A copy with other values, checked like a settings file."""
        try:
            plain = msgspec.to_builtins(msgspec.structs.asdict(self) | changes, enc_hook=lambda value: value.item())
            return msgspec.convert(plain, EstimatorSettings)
        except (msgspec.ValidationError, AttributeError) as error:
            advice = ' Write it as [("source", "target")].' * ("$.forbid" in str(error))
            raise SettingError(f"Bad estimator setting: {error}.{advice}") from error
