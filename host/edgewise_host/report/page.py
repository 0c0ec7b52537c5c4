"""The one HTML file: template, style, scripts and data together."""

from collections.abc import Sequence
from importlib.metadata import version

import jinja2
import msgspec
from markupsafe import Markup

from edgewise_host.report.content import content
from edgewise_host.report.stretch import Stretch
from edgewise_shared.text import printable


def render_page(title: str, stretches: Sequence[Stretch], notes: Sequence[str] = ()) -> bytes:
    loader = jinja2.PackageLoader("edgewise_host.report", "assets")
    template = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    # Only "<" can end a script element, and in JSON it occurs only inside strings, where it has this other spelling.
    data = msgspec.json.encode([content(stretch) for stretch in stretches]).decode().replace("<", "\\u003c")
    fields = {"title": printable(title), "notes": notes, "data": Markup(data), "version": version("edgewise")}
    return template.get_template("page.html").render(fields).encode()
