// A graph in layers, with causes before their effects. Text keeps its size: where room is short, fewer edges are drawn.

const EDGE_COUNTS = [48, 32, 20, 12, 8, 5, 3, 1];
const MOST_LABELLED = 20;
const [NAME_SIZE, LABEL_SIZE, LEAST_SCALE, MOST_HEIGHT] = [14, 13, 0.85, 1000];

const layouts = new Map();

/** Dagre cuts a loop where it first meets it, so the nodes go in with causes first. */
function layOut(edges, rankdir, labelled) {
  const { order, labels } = view.part;
  const linked = new Set(edges.flatMap((edge) => [edge.source, edge.target]));
  const nodes = order.filter((channel) => linked.has(channel)).map((channel) => [`n${channel}`, textWidth(labels[channel], NAME_SIZE) + 20]);
  // Widths go in steps, so that a figure that wobbles does not move the picture.
  const lines = edges.map((edge) => [`n${edge.source}`, `n${edge.target}`, labelled ? 30 * Math.ceil(textWidth(edge.label, LABEL_SIZE) / 30) : 0]);
  const key = JSON.stringify([rankdir, nodes, lines.toSorted()]);
  if (!layouts.has(key)) {
    const graph = new dagre.graphlib.Graph();
    graph.setGraph({ rankdir, nodesep: 14, edgesep: labelled ? 8 : 10, ranksep: labelled && rankdir === "LR" ? 96 : 52, marginx: 6, marginy: 8 });
    for (const [node, width] of nodes) graph.setNode(node, { width, height: 30 });
    for (const [from, to, width] of lines) graph.setEdge(from, to, { width, height: width && 18, labelpos: "c" });
    dagre.layout(graph);
    layouts.set(key, graph);
  }
  return layouts.get(key);
}

/** The most edges that fit, from left to right if they can, and with their labels if they can. */
function fitted(edges, room) {
  let attempt;
  for (const count of new Set(EDGE_COUNTS.map((count) => Math.min(count, edges.length)))) {
    const shown = edges.slice(0, count);
    for (const labelled of count <= MOST_LABELLED && shown[0].label ? [true, false] : [false]) {
      for (const rankdir of ["LR", "TB"]) {
        attempt = { shown, labelled, layout: layOut(shown, rankdir, labelled) };
        const { width, height } = attempt.layout.graph();
        if (LEAST_SCALE * width <= room && height <= MOST_HEIGHT) return attempt;
      }
    }
  }
  return attempt;
}

/** From left to right, a line runs level through its label, so that the eye can follow it. */
function waypoints({ points, width, x: labelX }, rankdir) {
  const reach = (Math.sign(points.at(-1).x - points[0].x) * width) / 2;
  const level = (x) => width && rankdir === "LR" && x === labelX;
  return points.flatMap(({ x, y }) => (level(x) ? [-1.1, -0.9, 0.9, 1.1] : [0]).map((share) => [x + share * reach, y]));
}

function drawEdge(edge, route, rankdir) {
  const points = waypoints(route, rankdir);
  const width = 1.2 + 2.2 * edge.share;
  const [[x, y], [fromX, fromY]] = [points.at(-1), points.at(-2)];
  const angle = Math.atan2(y - fromY, x - fromX);
  const back = (turn, reach) => [x - reach * Math.cos(angle + turn), y - reach * Math.sin(angle + turn)];
  const head = 8 + width;
  if (edge.directed) points[points.length - 1] = back(0, 0.8 * head);
  const halfway = (index) => points[index].map((value, axis) => (value + points[index + 1][axis]) / 2);
  const bends = points.slice(1, -1).map((point, index) => `Q${point} ${halfway(index + 1)}`);
  return svg("g", { class: `edge ${edge.style}` },
    tip(edge.title),
    svg("path", { class: "line", "stroke-width": width, d: `M${points[0]}L${halfway(0)}${bends.join("")}L${points.at(-1)}` }),
    edge.directed && svg("path", { class: "solid", d: polyline([[x, y], back(0.42, head), back(-0.42, head)]) }));
}

/** On a blank ground, since a line that ran into it would read as a minus sign. */
function drawLabel(edge, { x, y }) {
  const width = textWidth(edge.label, LABEL_SIZE) + 12;
  return svg("g", { class: `label ${edge.style}` },
    svg("rect", { x: x - width / 2, y: y - 9, width, height: 18 }),
    svg("text", { x, y, "font-size": LABEL_SIZE, "text-anchor": "middle" }, edge.label));
}

function drawNode(id, channel, { x, y, width, height }) {
  const choose = () => go({ channel: channel === view.channel ? null : channel });
  const onkeydown = (press) => {
    if (press.key !== "Enter" && press.key !== " ") return;
    press.preventDefault();
    choose();
  };
  return svg("g", { id, class: "node", role: "button", tabindex: 0, "aria-pressed": channel === view.channel, onclick: choose, onkeydown },
    tip(view.part.channels[channel]),
    svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 8 }),
    svg("text", { x, y, "font-size": NAME_SIZE, "text-anchor": "middle" }, view.part.labels[channel]));
}

/** Edges come most important first. Each has source, target, directed, style, title, share (of a strong one's
 * strength) and perhaps a label. */
function drawNetwork(id, title, edges, total = edges.length) {
  const { order } = view.part;
  const forwards = (edge) => edge.directed || order.indexOf(edge.source) < order.indexOf(edge.target);
  const oriented = edges.map((edge) => (forwards(edge) ? edge : { ...edge, source: edge.target, target: edge.source }));
  // Two links between the same ends would cover each other. The lists have both.
  const single = [...Map.groupBy(oriented, (edge) => `${edge.source} ${edge.target}`).values()].map(([first]) => first);
  if (!single.length) return put(id);
  const { shown, labelled, layout } = fitted(single, byId(id).clientWidth);
  const { width, height, rankdir } = layout.graph();
  const layer = (draw) => shown.map((edge) => draw(edge, layout.edge(`n${edge.source}`, `n${edge.target}`), rankdir));
  const nodes = order.filter((channel) => layout.hasNode(`n${channel}`)).map((channel) => drawNode(`${id}-${channel}`, channel, layout.node(`n${channel}`)));
  const part = (shown.length < single.length || edges.length < total) && `${shown.length} of ${whole(total)} are drawn, the strongest that fit.${view.channel === null ? " Choose a channel to see its own." : ""}`;
  put(id, fill(picture(width, height, title, layer(drawEdge), labelled && layer(drawLabel), nodes), { role: "group" }, []), part && html("p", { class: "small quiet aside" }, part));
}
