"""CSV, for pandas and for spreadsheets."""

import codecs
import functools
import re
from collections.abc import Iterable
from datetime import UTC, datetime, tzinfo
from typing import BinaryIO

from edgewise_host.export.records import DatedGraph
from edgewise_shared.events import Event
from edgewise_shared.incidents import Incident
from edgewise_shared.text import printable

# Where a spreadsheet may see a formula begin. In many countries it splits lines at semicolons, quoted or not.
FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@])""")


@functools.lru_cache(maxsize=4096)
def cell(text: str | None) -> str:
    """Outside text as a quoted cell, with an apostrophe before anything that a spreadsheet would run."""
    return '"' + FORMULA.sub(r"\1'", printable(text)).replace('"', '""') + '"' if text else ""


def write_links(file: BinaryIO, graphs: Iterable[DatedGraph], zone: tzinfo | None) -> None:
    """The byte order mark makes Excel read names as UTF-8."""
    file.write(
        codecs.BOM_UTF8 + b"sample,time,source,target,kind,directed,lag,strength,"
        b"gain,delay_s,response_s,delay_samples,response_samples,character,support,doubtful\n"
    )
    for sample, time, graph in graphs:
        when, period = f"{sample},{_time(time, zone)}", graph.period_s
        rows = [
            f"{when},{cell(link.source)},{cell(link.target)},{link.kind},{link.directed},{link.lag},"
            f"{link.strength:.6g},{_number(link.gain)},{_times(link.delay_samples, link.response_samples, period)},"
            f"{cell(link.character)},{_number(link.support)},{link.doubtful}\n"
            for link in graph.links
        ]
        file.write("".join(rows).encode())


def write_events(file: BinaryIO, events: Iterable[Event], zone: tzinfo | None) -> None:
    file.write(codecs.BOM_UTF8 + b"sample,time,type,source,target,channel,detail,directed\n")
    for event in events:
        texts = ",".join(map(cell, (event.source, event.target, event.channel, event.detail)))
        directed = "" if event.source is None else event.directed
        file.write(f"{event.sample},{_time(event.time, zone)},{event.type},{texts},{directed}\n".encode())


def write_incidents(file: BinaryIO, incidents: Iterable[Incident], zone: tzinfo | None) -> None:
    file.write(codecs.BOM_UTF8 + b"sample,time,end,end_time,cause,origin,suspects,channels,detail\n")
    for each in incidents:
        when = f"{each.sample},{_time(each.time, zone)},{each.end or ''},{_time(each.end_time, zone)}"
        texts = each.cause, each.origin, "; ".join(each.suspects), "; ".join(each.channels), each.detail
        file.write(f"{when},{','.join(map(cell, texts))}\n".encode())


def _time(seconds: float | None, zone: tzinfo | None) -> str:
    """Always to the millisecond, since pandas takes a whole column's format from its first cell."""
    if seconds is None:
        return ""
    return datetime.fromtimestamp(seconds, UTC).astimezone(zone).isoformat(timespec="milliseconds")


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.6g}"


@functools.lru_cache(maxsize=4096)
def _times(delay: float | None, response: float | None, period_s: float | None) -> str:
    seconds = [None if samples is None or period_s is None else samples * period_s for samples in (delay, response)]
    return ",".join(map(_number, (*seconds, delay, response)))
