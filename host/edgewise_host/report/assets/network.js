// A graph on a ring. No edge passes under a node, and a channel keeps its place at every moment and in both graphs.

const RING_WIDTH = 600;
const MOST_EDGES = 120;

/** For a few channels: each name in a box, on an ellipse. Null if that leaves no room for arrows between them. */
function boxedLayout() {
  const { channels, order } = view.part;
  const size = 14;
  const height = Math.min(500, 200 + 25 * channels.length);
  const names = channels.map((name) => shortened(name, 20));
  const halves = names.map((name) => Math.max(18, textWidth(name, size) / 2 + 12));
  const nodes = [];
  order.forEach((channel, place) => {
    const angle = (order.length % 2 ? -Math.PI / 2 : Math.PI) + (2 * Math.PI * place) / order.length;
    const half = halves[channel];
    const x = RING_WIDTH / 2 + Math.min(0.62 * height, RING_WIDTH / 2 - largest(halves) - 4) * Math.cos(angle);
    const y = height / 2 + (height / 2 - 22) * Math.sin(angle);
    nodes[channel] = {
      x, y, half,
      covers: ([px, py]) => Math.abs(px - x) < half + 3 && Math.abs(py - y) < 18,
      draw: () => [
        svg("rect", { x: x - half, y: y - 15, width: 2 * half, height: 30, rx: 9 }),
        svg("text", { x, y, "font-size": size, "text-anchor": "middle" }, names[channel]),
      ],
    };
  });
  const crowds = (a, b) => a !== b && Math.abs(a.x - b.x) < a.half + b.half + 26 && Math.abs(a.y - b.y) < 54;
  return nodes.some((a) => nodes.some((b) => crowds(a, b))) ? null : { nodes, height, pull: 0.12, thickness: 5 };
}

/** For many: dots on a circle, their names pointing outwards. */
function radialLayout() {
  const { channels, order } = view.part;
  const middle = RING_WIDTH / 2;
  const size = Math.min(13, 1150 / channels.length);
  const names = channels.map((name) => shortened(name, 16));
  const radius = middle - size - 4 - largest(names.map((name) => textWidth(name, size)));
  const nodes = [];
  order.forEach((channel, place) => {
    const angle = (2 * Math.PI * place) / order.length - Math.PI / 2;
    const [x, y] = [middle + radius * Math.cos(angle), middle + radius * Math.sin(angle)];
    const side = Math.cos(angle) < -1e-9 ? -1 : 1;
    const turn = `rotate(${(angle * 180) / Math.PI + (side < 0 ? 180 : 0)} ${x} ${y})`;
    const label = { x: x + side * 0.8 * size, y, "font-size": size, "text-anchor": side < 0 ? "end" : "start", transform: turn };
    nodes[channel] = {
      x, y,
      covers: ([px, py]) => Math.hypot(px - x, py - y) < 0.5 * size,
      draw: () => [svg("circle", { cx: x, cy: y, r: 0.32 * size }), svg("text", label, names[channel])],
    };
  });
  return { nodes, height: RING_WIDTH, pull: 0.62, thickness: Math.max(1, size / 4.5) };
}

/** Points along a curve that bends towards the middle. Arrows keep to their right, so that a two-way pair shows both. */
function arc(layout, from, to, swerve) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const length = Math.hypot(dx, dy);
  const [midX, midY] = [(from.x + to.x) / 2, (from.y + to.y) / 2];
  const pull = layout.pull * Math.min(1, 0.3 + length / 260);
  const bendX = midX + pull * (RING_WIDTH / 2 - midX) - (swerve * dy) / length;
  const bendY = midY + pull * (layout.height / 2 - midY) + (swerve * dx) / length;
  const point = (t) => [
    (1 - t) ** 2 * from.x + 2 * t * (1 - t) * bendX + t * t * to.x,
    (1 - t) ** 2 * from.y + 2 * t * (1 - t) * bendY + t * t * to.y,
  ];
  return Array.from({ length: 81 }, (_, step) => point(step / 80)).filter((at) => !from.covers(at) && !to.covers(at));
}

function drawEdge(layout, edge) {
  let points = arc(layout, layout.nodes[edge.source], layout.nodes[edge.target], edge.directed ? 5 * layout.thickness : 0);
  const width = layout.thickness * (0.22 + 0.78 * edge.share);
  const group = svg("g", { class: `edge ${edge.kind}`, opacity: 0.5 + 0.45 * edge.share }, tip(edge.label));
  if (points.length < 2) return group;
  if (edge.directed) {
    const length = 4 + layout.thickness + 1.4 * width;
    const [x, y] = points.at(-1);
    points = points.filter(([px, py], index) => index === 0 || Math.hypot(px - x, py - y) > length);
    const angle = Math.atan2(y - points.at(-1)[1], x - points.at(-1)[0]);
    const back = (turn, reach) => [x - reach * Math.cos(angle + turn), y - reach * Math.sin(angle + turn)];
    points.push(back(0, 0.85 * length));
    group.append(svg("path", { class: "solid", d: polyline([[x, y], back(0.42, length), back(-0.42, length)]) }));
  }
  group.append(svg("path", { class: "line", "stroke-width": width, d: polyline(points) }));
  return group;
}

/** Edges have source, target, kind, directed, label, strength, and share: that against a strong one. */
function drawNetwork(box, label, edges, total = edges.length) {
  const { channels, layout } = view.part;
  const ranked = edges.toSorted((a, b) => b.strength - a.strength);
  const linked = new Set(edges.flatMap((edge) => [edge.source, edge.target]));
  const lines = svg("g");
  const highlight = (chosen) => {
    const touches = (edge) => edge.source === chosen || edge.target === chosen;
    const near = new Set([chosen, ...edges.filter(touches).flatMap((edge) => [edge.source, edge.target])]);
    const shown = ranked.filter((edge, rank) => rank < MOST_EDGES || touches(edge)).reverse();
    for (const edge of shown) {
      edge.element ??= drawEdge(layout, edge);
      edge.element.classList.toggle("faded", chosen !== null && !touches(edge));
    }
    lines.replaceChildren(...shown.map((edge) => edge.element));
    nodes.forEach((node, channel) => {
      node.classList.toggle("faded", chosen !== null && !near.has(channel));
      node.classList.toggle("chosen", channel === chosen);
    });
  };
  const nodes = layout.nodes.map((node, channel) => svg("g", {
    class: linked.has(channel) ? "node" : "node alone",
    onmouseenter: () => highlight(channel),
    onmouseleave: () => highlight(view.focus),
    onclick: () => showFocus(channel === view.focus ? null : channel),
  }, tip(channels[channel]), node.draw()));
  highlight(view.focus);
  box.replaceChildren(picture(RING_WIDTH, layout.height, label, lines, nodes));
  if (total <= Math.min(edges.length, MOST_EDGES)) return;
  const some = `The ${Math.min(edges.length, MOST_EDGES)} strongest of ${whole(total)}. Point at a channel to see more of its own.`;
  box.prepend(html("p", { class: "quiet aside" }, some));
}
