// The estimator's links: as a graph and a heat map at one moment, over time, and by shape.

/** With this many channels the heat map needs the page's whole width, and the busiest channels take its place. */
const isWide = () => view.part.channels.length > 36;

function linkName({ source, target, directed }, length = Infinity) {
  const [from, to] = [source, target].map((channel) => shortened(view.part.channels[channel], length));
  return `${from} ${directed ? "→" : "—"} ${to}`;
}

const linkFacts = (strength, lag) => `${strength.toFixed(2)}, ${lag ? `lag ${lag}` : "same instant"}`;

const asLink = ([source, target, directed, lag, strength]) => ({ source, target, directed, lag, strength, kind: lag ? "lagged" : "instant" });

const currentLinks = () => view.part.graphs[view.frame].map(asLink).map((link) => ({
  ...link,
  label: `${linkName(link)}: strength ${linkFacts(link.strength, link.lag)}`,
  share: Math.min(1, link.strength / view.part.strong),
}));

/** Each link's strength and lag at every moment, or null. Links that came or went are first, then the strongest. */
function linkHistories({ graphs, ready }) {
  const found = new Map();
  graphs.forEach((graph, frame) => {
    for (const link of graph.map(asLink)) {
      // Either end may be listed first in an undirected link.
      const key = [link.kind, link.directed ? [link.source, link.target] : [link.source, link.target].sort()].join();
      if (!found.has(key)) found.set(key, { ...link, weight: 0, strengths: graphs.map(() => null), lags: [] });
      const history = found.get(key);
      [history.strengths[frame], history.lags[frame]] = [link.strength, link.lag];
      history.weight += link.strength;
    }
  });
  const settled = ready.indexOf(true) + Math.floor(graphs.length / 10); // Every link comes at the start.
  const links = [...found.values()].map((link) => ({ ...link, steady: !link.strengths.includes(null, settled) }));
  return links.sort((a, b) => a.steady - b.steady || b.weight - a.weight);
}

function drawLinks() {
  const links = currentLinks();
  byId("verdict").textContent = !view.part.ready[view.frame]
    ? "Not enough data at this moment to tell links from chance."
    : links.length ? "" : "No links at this moment: no channel helps to predict another.";
  drawNetwork(byId("graph"), "The links at this moment", links);
  drawMatrix(links);
  if (isWide()) drawHubs(links);
  for (const [link, cell] of strengthCells) cell.textContent = strengthNow(link);
}

function drawHubs(links) {
  const counts = view.part.channels.map((_, channel) => ({ channel, drives: 0, driven: 0, undirected: 0 }));
  for (const { source, target, directed } of links) {
    counts[source][directed ? "drives" : "undirected"]++;
    counts[target][directed ? "driven" : "undirected"]++;
  }
  const total = (count) => count.drives + count.driven + count.undirected;
  const most = largest(counts.flatMap(({ drives, driven, undirected }) => [drives, driven, undirected, 8]));
  const bar = (count, style) => [html("span", { class: `bar ${style}`, style: `width: ${(60 * count) / most}px` }), String(count)];
  const line = ({ channel, drives, driven, undirected }) => [
    html("button", { type: "button", onclick: () => showFocus(channel) }, shortened(view.part.channels[channel], 20)),
    bar(drives, "lagged"), bar(driven, "lagged"), bar(undirected, "instant"),
  ];
  const busiest = counts.filter(total).sort((a, b) => total(b) - total(a)).slice(0, 18);
  byId("hubs").replaceChildren(table(["most linked", "drives", "is driven by", "same instant"], busiest.map(line)));
}

function drawMatrix(links) {
  const { channels } = view.part;
  const count = channels.length;
  const few = count <= 12;
  const room = isWide() ? 1000 : RING_WIDTH;
  const cell = few ? Math.min(64, 340 / count) : (room - 90) / count;
  const size = Math.min(13, Math.max(10, 0.92 * cell));
  const every = Math.ceil((0.95 * size) / cell);
  const names = channels.map((name) => shortened(name, 16));
  const margin = 8 + largest(names.map((name) => textWidth(name, size)));
  const side = cell * count;
  const spill = few ? 0.6 * margin : 0; // Of the last column's slanted name.
  const width = Math.max(room, margin + side + spill);
  const [left, top] = [margin + (width - margin - side - spill) / 2, few ? 0.72 * margin + 10 : margin];

  const labels = names.flatMap((name, channel) => {
    if (channel % every && channel !== view.focus) return [];
    const at = (channel + 0.5) * cell;
    const style = { "font-size": size, "font-weight": channel === view.focus ? 700 : 400 };
    return [
      svg("text", { ...style, x: -6, y: at, "text-anchor": "end" }, name),
      svg("text", { ...style, transform: `translate(${at} ${few ? -9 : -6}) rotate(${few ? -45 : -90})` }, name),
    ];
  });
  const mark = (link, source, target) => {
    const [x, y] = [target * cell, source * cell];
    const group = svg("g", { class: `cell ${link.kind} ${inFocus(source, target) ? "" : "faded"}` }, tip(link.label));
    if (link.kind === "instant") {
      // In a large cell the dot takes a corner, which leaves room for the figure of a lagged link.
      const [offset, reach] = few ? [0.82, 0.06 + 0.07 * link.share] : [0.5, 0.25 + 0.22 * link.share];
      return fill(group, {}, [svg("circle", { class: "solid", cx: x + offset * cell, cy: y + offset * cell, r: reach * cell })]);
    }
    const ink = `fill: var(${link.share > 0.62 ? "--card" : "--ink"})`;
    const figure = { x: x + cell / 2, y: y + cell / 2, "font-size": Math.min(13, cell / 2.6), "text-anchor": "middle", style: ink };
    return fill(group, {}, [
      svg("rect", { class: "solid", x, y, width: cell, height: cell, opacity: 0.2 + 0.8 * link.share }),
      few ? svg("text", figure, link.strength.toFixed(2)) : null,
    ]);
  };
  const marks = (kind) => links.filter((link) => link.kind === kind).flatMap((link) =>
    [mark(link, link.source, link.target), link.directed ? null : mark(link, link.target, link.source)]);
  const grid = channels.map((_, line) => (line % every ? "" : `M0 ${line * cell}H${side}M${line * cell} 0V${side}`)).join("");
  byId("matrix").replaceChildren(picture(width, top + side, "Link strengths, sources in rows and targets in columns",
    svg("g", { transform: `translate(${left} ${top})` },
      svg("rect", { class: "ground", width: side, height: side }),
      marks("lagged"),
      svg("path", { class: "grid", d: grid, "stroke-width": few ? 2 : 0.6 }),
      marks("instant"),
      labels)));
}

let strengthCells = [];

function strengthNow(link) {
  const strength = link.strengths[view.frame];
  return strength !== null ? linkFacts(strength, link.lags[view.frame]) : view.part.ready[view.frame] ? "absent" : "too little data";
}

function strengthRow(link) {
  const peak = Math.max(view.part.strong, largest(link.strengths));
  const outlines = runs(link.strengths).map((run) => steps(run, (frame) => (0.95 * link.strengths[frame]) / peak));
  const areas = outlines.map((line) => [[line[0][0], TRACK.height], ...line, [line.at(-1)[0], TRACK.height]]);
  const now = html("span", {}, strengthNow(link));
  strengthCells.push([link, now]);
  return html("div", { class: "row" },
    html("span", { title: linkName(link) }, linkName(link, 15)),
    track(`Strength of ${linkName(link)}`,
      svg("path", { class: `area ${link.kind}`, d: areas.map(polyline).join("") }),
      svg("path", { class: `line ${link.kind}`, "stroke-width": 1.5, d: outlines.map(polyline).join("") })),
    now);
}

function drawStrengths() {
  const links = view.part.links.filter((link) => inFocus(link.source, link.target));
  showSome(byId("strengths"), links, 16, (some) => {
    strengthCells = [];
    return rows("link", "strength at this moment", some.map(strengthRow));
  }, view.part.ready.includes(true) ? "No links at any moment shown." : "Not enough data yet.");
}

function shapeTile(shape) {
  const [left, right, top, bottom] = [34, 164, 4, 104];
  const values = shape.curves.flat();
  const [least, most] = [smallest(values), largest(values)];
  const point = (value, step, curve) => [
    left + ((right - left) * step) / (curve.length - 1),
    bottom - 5 - (bottom - top - 10) * (most > least ? (value - least) / (most - least) : 0.5),
  ];
  const curve = (index, style, width) =>
    svg("path", { class: `line ${style}`, "stroke-width": width, d: polyline(shape.curves[index].map(point)) });
  const label = (x, y, anchor, text) => svg("text", { class: "quiet", x, y, "text-anchor": anchor }, text);
  return html("figure", {},
    html("b", { title: linkName(shape) }, linkName(shape, 18)),
    html("span", { class: "quiet" }, linkFacts(shape.strength, shape.lag)),
    picture(166, 120, `Shape of ${linkName(shape)}`,
      svg("rect", { class: "ground", x: left, y: top, width: right - left, height: bottom - top, rx: 4 }),
      curve(0, "low", 1.3), curve(2, "high", 1.3), curve(1, shape.kind, 2.4),
      label(left - 4, top + 5, "end", rounded(most, most - least)),
      label(left - 4, bottom - 5, "end", rounded(least, most - least)),
      label(left, bottom + 9, "start", rounded(shape.low, shape.high - shape.low)),
      label(right, bottom + 9, "end", rounded(shape.high, shape.high - shape.low))));
}

function drawShapes() {
  const shapes = view.part.shapes.map((shape) => ({ ...shape, ...asLink(shape.link) })).filter((shape) => inFocus(shape.source, shape.target));
  const draw = (some) => html("div", { class: "tiles" }, some.map(shapeTile));
  showSome(byId("shapes"), shapes, 14, draw, "The latest graph has no link with a fitted shape.");
}
