"""Figures for a paper or a slide, drawn with Matplotlib. They are in this package since a graph can plot itself."""

from edgewise_shared.extras import needing

with needing("matplotlib fast-sugiyama"):
    from edgewise_shared.figures.curves import draw_link, draw_strengths
    from edgewise_shared.figures.network import draw_graph
    from edgewise_shared.figures.sheet import Sheet

__all__ = ["Sheet", "draw_graph", "draw_link", "draw_strengths"]
