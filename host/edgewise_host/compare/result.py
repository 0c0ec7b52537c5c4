"""What `compare` finds, and how it reads."""

import dataclasses
import html
from typing import TYPE_CHECKING, Any, Literal, get_args

from edgewise_shared.extras import needing
from edgewise_shared.graph import Graph, Link
from edgewise_shared.text import printable, table

if TYPE_CHECKING:
    import pandas

type Verdict = Literal["appeared", "vanished", "changed", "undecided", "same"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict.__value__)

_UNDECIDED = "undecided: the data cannot tell whether the link differs. Longer recordings may."


@dataclasses.dataclass(frozen=True)
class Difference:
    """One link, as each side shows it, if it does."""

    before: Link | None
    after: Link | None
    verdict: Verdict
    detail: str = ""
    ratio: float | None = None
    """Of its size after to its size before, where both are known. It is negative if the link has reversed."""

    @property
    def link(self) -> Link:
        """The newer of the two."""
        return next(link for link in (self.after, self.before) if link)

    @property
    def source(self) -> str:
        return self.link.source

    @property
    def target(self) -> str:
        return self.link.target


@dataclasses.dataclass(frozen=True, repr=False)
class Comparison:
    before: Graph
    after: Graph
    differences: tuple[Difference, ...]
    """One for each link of either graph."""
    used: tuple[str, str]
    """What each side rests on, in words."""
    basis: Literal["samples", "snapshots"] = "samples"
    notes: tuple[str, ...] = ()

    def _with(self, verdict: Verdict) -> list[Difference]:
        return [difference for difference in self.differences if difference.verdict == verdict]

    @property
    def appeared(self) -> list[Difference]:
        return self._with("appeared")

    @property
    def vanished(self) -> list[Difference]:
        return self._with("vanished")

    @property
    def changed(self) -> list[Difference]:
        return self._with("changed")

    @property
    def undecided(self) -> list[Difference]:
        return self._with("undecided")

    @property
    def same(self) -> list[Difference]:
        return self._with("same")

    @property
    def differs(self) -> bool:
        """Whether any link appeared, vanished or changed."""
        return bool(self.appeared or self.vanished or self.changed)

    def as_dict(self) -> dict[str, Any]:
        """Ready for JSON. An entry is the newer link's facts, with those of each side under `before` and `after`."""
        period = self.after.period_s

        def entry(one: Difference) -> dict[str, Any]:
            sides = {"before": one.before and one.before.facts(period), "after": one.after and one.after.facts(period)}
            return one.link.facts(period) | {"detail": one.detail, "ratio": one.ratio} | sides

        return {verdict: list(map(entry, self._with(verdict))) for verdict in VERDICTS} | {
            "period_s": period,
            "basis": self.basis,
            "used": dict(zip(("before", "after"), self.used, strict=True)),
            "notes": list(self.notes),
        }

    def to_pandas(self) -> pandas.DataFrame:
        """A row for each link, with columns such as `gain_before` and `gain_after`. An unknown figure is NaN."""
        with needing("pandas"):
            import pandas
        unit = "samples" if self.after.period_s is None else "s"
        names = "gain", f"delay_{unit}", f"response_{unit}", "strength", "support"
        figures = [(name, side) for name in names for side in ("before", "after")]
        found = self.as_dict()
        rows = [
            [one["source"], one["target"], one["kind"], verdict, one["detail"], one["ratio"]]
            + [one[side] and one[side][name] for name, side in figures]
            for verdict in VERDICTS
            for one in found[verdict]
        ]
        numbers = ["ratio", *map("_".join, figures)]
        frame = pandas.DataFrame(rows, columns=["source", "target", "kind", "verdict", "detail", *numbers])
        return frame.astype(dict.fromkeys(numbers, float))

    def headline(self) -> str:
        counts = ", ".join(f"{len(found)} {verdict}" for verdict in VERDICTS if (found := self._with(verdict)))
        return (
            f"Links: {counts}." if self.differs else f"No difference found. Links: {counts or 'none on either side'}."
        )

    def rows(self) -> list[tuple[str, ...]]:
        """A heading, then each link in words, with those that differ first."""
        rows = [
            (
                one.link.label,
                *(link.brief(self.after.period_s) if link else "" for link in (one.before, one.after)),
                verdict + f": {one.detail}" * bool(one.detail),
            )
            for verdict in VERDICTS
            for one in self._with(verdict)
        ]
        return [("link", "before", "after", "verdict"), *rows] if rows else []

    def __str__(self) -> str:
        sides = table(list(zip(("Before:", "After:"), self.used, strict=True)))
        remarks = [*(printable(f"Note: {note}") for note in self.notes), *[_UNDECIDED] * bool(self.undecided)]
        return "\n\n".join(filter(None, [sides, self.headline(), table(self.rows()), "\n".join(remarks)]))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        """For notebooks."""
        return f"<pre>{html.escape(str(self))}</pre>"
