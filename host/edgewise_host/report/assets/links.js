// The estimator's links: as a graph and in words at one moment, by their curves, and over time.

const linkName = ({ source, target, directed }) => `${channelName(source)} ${directed ? "→" : "—"} ${channelName(target)}`;

/** Either end may be listed first in an undirected link. */
const linkKey = ({ source, target, directed }) => (directed ? `${source}>${target}` : [source, target].sort().join("-"));

const asLink = ([source, target, directed, lag, strength, effect, label, certainty, doubtful]) => ({
  source, target, directed, strength, effect, certainty, doubtful, label: label + (doubtful ? " ?" : ""),
  kind: lag ? "lagged" : "instant",
});

const linksAt = (frame) => view.part.graphs[frame].map((row, place) => ({ ...asLink(row), frame, place }));

/** The nearest moment for which `find` gives something, and that thing. */
function nearest(frame, find) {
  const frames = view.part.samples.map((_, other) => other).sort((a, b) => Math.abs(a - frame) - Math.abs(b - frame));
  return frames.values().map(find).find(Boolean);
}

/** Graphs are kept only at some moments. That of an event is the one before, with the events since played onto it. */
function linksAtEvent(chosen) {
  const { samples, events } = view.part;
  const before = samples.findLastIndex((sample) => sample <= chosen.sample);
  let links = before < 0 ? [] : linksAt(before);
  const since = events.filter((event) => event.link && event.sample >= (samples[before] ?? 0) && event.sample <= chosen.sample);
  for (const { link, type } of [...since, chosen].filter((event) => event.link)) {
    const same = (other) => linkKey(other) === linkKey(link);
    if (type === "link vanished") links = links.filter((other) => !same(other));
    else if (!links.some(same)) {
      const unknown = { ...link, strength: 0, effect: "too brief for its figures to be kept", label: "brief", kind: link.directed ? "lagged" : "instant" };
      links.push(nearest(view.frame, (frame) => linksAt(frame).find(same)) ?? unknown);
    }
  }
  return links;
}

/** First that of the chosen event, then the sure ones, each strongest first. */
function currentLinks() {
  const marked = (link) => Boolean(view.event?.link) && linkKey(link) === linkKey(view.event.link);
  return (view.event ? linksAtEvent(view.event) : linksAt(view.frame))
    .map((link) => ({
      ...link,
      title: `${linkName(link)}: ${link.effect}`,
      style: `${link.kind} ${link.doubtful ? "doubtful" : ""} ${marked(link) ? "marked" : ""}`,
      share: Math.min(1, link.strength / view.part.strong),
    }))
    .sort((a, b) => marked(b) - marked(a) || (a.doubtful ?? 0) - (b.doubtful ?? 0) || b.strength - a.strength);
}

const chosenLinks = () => currentLinks().filter((link) => inFocus(link.source, link.target));

function verdict(links) {
  const { event, part, frame, channel } = view;
  if (event) return `The graph at ${event.when}, just after this event: ${event.type} ${eventSubject(event)}`;
  if (!part.ready[frame]) return "Not enough data at this moment to tell links from chance.";
  if (links.length) return "";
  return channel === null ? "No links at this moment: no channel helps to predict another." : `${channelName(channel)} has no links at this moment.`;
}

function linkList(name, heading, links) {
  const { order } = view.part;
  const supported = links.some((link) => link.certainty);
  const support = (link) => link.certainty && html("span", { class: link.doubtful ? "tag" : "quiet" }, link.certainty);
  const line = (link) => [html("span", { class: link.doubtful ? "doubtful" : "" }, linkName(link)), link.effect, ...(supported ? [support(link)] : [])];
  const causesFirst = (a, b) => (a.doubtful ?? 0) - (b.doubtful ?? 0) || order.indexOf(a.source) - order.indexOf(b.source);
  const draw = (few) => table("worded", ["link", "effect", ...(supported ? ["support"] : [])], few.toSorted(causesFirst).map(line));
  return html("div", { id: name }, html("h3", {}, heading), links.length ? some(name, links, 20, draw) : quiet("No channel."));
}

function linkLists(links) {
  if (!links.length) return [];
  if (view.channel === null) return [linkList("every-link", "Each link in words", links)];
  const name = channelName(view.channel);
  const undirected = links.filter((link) => !link.directed);
  return [
    linkList("sources", `What drives ${name}`, links.filter((link) => link.directed && link.target === view.channel)),
    linkList("targets", `What ${name} drives`, links.filter((link) => link.directed && link.source === view.channel)),
    undirected.length > 0 && linkList("partners", `What moves with ${name}, in no known direction`, undirected),
  ];
}

function drawLinks() {
  const { channels, remarks } = view.part;
  const links = chosenLinks();
  const linked = new Set(links.flatMap((link) => [link.source, link.target]));
  const alone = channels.keys().filter((channel) => !linked.has(channel)).map(channelName).toArray();
  put("verdict", verdict(links));
  drawNetwork("graph", "The links at this moment", links);
  byId("savers").hidden = byId("graph-keys").hidden = !links.length;
  put("links", linkLists(links),
    view.channel === null && links.length > 0 && alone.length > 0 && html("p", { class: "quiet after" }, `Not linked: ${alone.join(", ")}.`),
    links.some((link) => link.certainty) && html("p", { class: "small quiet after" },
      "An effect is how far the target settles for one unit more of the source. Support is the share of the data's stretches in which the link helps to predict; under 0.9 it is doubtful."));
  put("remarks", remarks[view.frame].map((remark) => html("p", { class: "notice" }, remark)));
}

/** Curves are kept at fewer moments than graphs, so a tile says if it shows those of another. */
function curveTile(link) {
  const { curves, when } = view.part;
  const same = (other) => linkKey(other) === linkKey(link) && other.kind === link.kind && curves[other.frame][other.place];
  const kept = nearest(view.frame, (frame) => curves[frame] && linksAt(frame).find(same));
  const { step, shape } = kept ? curves[kept.frame][kept.place] : {};
  return html("figure", {},
    html("b", { class: link.doubtful ? "doubtful" : "" }, linkName(link)), " ", link.doubtful && html("span", { class: "tag" }, "doubtful"),
    html("p", { class: "small" }, link.effect),
    html("div", { class: "charts" }, step && chart("after a step of +1", step), shape && chart("over the source's range", shape)),
    kept?.frame !== view.frame && html("p", { class: "small quiet" }, kept ? `The nearest curves that were kept, of ${when[kept.frame]}.` : "No curves were kept."));
}

function drawCurves() {
  const links = chosenLinks();
  put("curves", links.length ? some("curves", links, 9, (few) => html("div", { class: "tiles" }, few.map(curveTile))) : quiet("No links at this moment."));
}

/** Each link's strength at every moment, or null. Links that came or went are first, then the strongest. */
function linkHistories({ graphs, ready }) {
  const found = new Map();
  graphs.forEach((graph, frame) => {
    for (const link of graph.map(asLink)) {
      const key = link.kind + linkKey(link);
      if (!found.has(key)) found.set(key, { weight: 0, strengths: graphs.map(() => null) });
      const history = Object.assign(found.get(key), link);
      history.strengths[frame] = link.strength;
      history.weight += link.strength;
    }
  });
  const settled = ready.indexOf(true) + Math.floor(graphs.length / 10); // Every link comes at the start.
  const links = [...found.values()].map((link) => ({ ...link, steady: !link.strengths.includes(null, settled) }));
  return links.sort((a, b) => a.steady - b.steady || b.weight - a.weight);
}

/** On a scale of its own, since slow links are far weaker than fast ones. A wild early estimate is cut off. */
function strengthRow(link) {
  const known = link.strengths.filter((strength) => strength !== null).sort((a, b) => a - b);
  const peak = Math.min(known.at(-1), 3 * known[known.length >> 1]) || 1;
  const outlines = runs(link.strengths).map((run) => steps(run, (frame) => Math.min(1, (0.9 * link.strengths[frame]) / peak)));
  const areas = outlines.map((line) => [[line[0][0], TRACK.height], ...line, [line.at(-1)[0], TRACK.height]]);
  const style = link.doubtful ? "doubtful" : link.kind;
  const now = link.strengths[view.frame];
  return html("div", { class: "row" },
    html("span", {}, linkName(link), " ", link.doubtful && html("span", { class: "tag" }, "doubtful")),
    track(`Strength of ${linkName(link)}`,
      svg("path", { class: `area ${style}`, d: areas.map(polyline).join("") }),
      svg("path", { class: `line ${style}`, "stroke-width": 1.5, d: outlines.map(polyline).join("") })),
    html("span", {}, now !== null ? strengthText(now) : view.part.ready[view.frame] ? "absent" : "too little data"));
}

function drawStrengths() {
  view.part.histories ??= linkHistories(view.part);
  const links = view.part.histories.filter((link) => inFocus(link.source, link.target));
  const none = view.part.ready.includes(true) ? "No links at any moment shown." : "Not enough data yet.";
  put("strengths", links.length ? some("strengths", links, 16, (few) => rows("link", "strength at this moment", few.map(strengthRow))) : quiet(none));
}
