"""CSV, for pandas and for spreadsheets."""

import codecs
import functools
import re
from collections.abc import Iterable
from typing import BinaryIO

from edgewise_host.export.records import DatedGraph, iso_time
from edgewise_shared.events import Event
from edgewise_shared.text import printable

# Where a spreadsheet may see a formula begin. In many countries it splits lines at semicolons, quoted or not.
FORMULA = re.compile(r"""(^|;)(?=[\s"]*[-=+@])""")


@functools.lru_cache(maxsize=4096)
def cell(text: str | None) -> str:
    """Outside text as a quoted cell, with an apostrophe before anything that a spreadsheet would run."""
    return '"' + FORMULA.sub(r"\1'", printable(text)).replace('"', '""') + '"' if text else ""


def write_links(file: BinaryIO, graphs: Iterable[DatedGraph]) -> None:
    """The byte order mark makes Excel read names as UTF-8."""
    file.write(codecs.BOM_UTF8 + b"sample,time,source,target,kind,directed,lag,strength\n")
    for sample, time, graph in graphs:
        when = f"{sample},{iso_time(time)}"
        rows = [
            f"{when},{cell(link.source)},{cell(link.target)},{link.kind},{link.directed},{link.lag},"
            f"{link.strength:.6g}\n"
            for link in graph.links
        ]
        file.write("".join(rows).encode())


def write_events(file: BinaryIO, events: Iterable[Event]) -> None:
    file.write(codecs.BOM_UTF8 + b"sample,time,type,source,target,channel,detail,directed\n")
    for event in events:
        texts = ",".join(map(cell, (event.source, event.target, event.channel, event.detail)))
        directed = "" if event.source is None else event.directed
        file.write(f"{event.sample},{iso_time(event.time)},{event.type},{texts},{directed}\n".encode())
