"""The one HTML file: template, style, scripts and data together."""

import base64
import gzip
from collections.abc import Sequence
from importlib import metadata, resources

import jinja2
import msgspec
from markupsafe import Markup

from edgewise_host.findings import findings_text
from edgewise_host.report.content import content
from edgewise_host.report.stretch import Stretch
from edgewise_shared.text import printable


def render_page(title: str, stretches: Sequence[Stretch], notes: Sequence[str] = ()) -> bytes:
    loader = jinja2.PackageLoader("edgewise_host.report", "assets")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    vendor = resources.files("edgewise_host.report") / "assets" / "vendor"
    data = gzip.compress(msgspec.json.encode([content(stretch) for stretch in stretches]), 6, mtime=0)
    first = stretches[0]
    page = templates.get_template("page.html").render(
        title=printable(title),
        notes=notes,
        plain=findings_text(first.moments[-1].graph, (), [*first.incidents, *first.open_incidents], first.zone),
        data=base64.b64encode(data).decode(),
        dagre=Markup((vendor / "dagre.min.js").read_text("utf-8")),
        dagre_licence=Markup((vendor / "dagre.LICENSE").read_text("utf-8")),
        version=metadata.version("edgewise"),
    )
    return page.encode()
