// The time-varying solver's undirected graphs, and the moments at which they change.

function drawTogether() {
  const { solution, samples } = view.part;
  if (!solution) return;
  const index = Math.max(0, solution.starts.findLastIndex((start) => start < samples[view.frame]));
  const edges = solution.graphs[index].filter(([source, target]) => inFocus(source, target)).map(([source, target, weight]) => ({
    source, target, directed: false, style: "together", share: weight,
    title: `${linkName({ source, target })}: weight ${weight.toFixed(2)}`,
  }));
  drawNetwork("together", "Channels that move together in this window", edges, view.channel === null ? solution.sizes[index] : edges.length);
  put("window", `Window ${index + 1} of ${solution.starts.length}. ${edges.length ? "Thicker is closer." : "None move together in it."}`);
}

function changeRow(change, place) {
  const edges = change.edges.map((edge) => html("div", {},
    `${linkName(edge)} `,
    html("span", { class: "quiet" }, `${edge.after > edge.before ? "▲" : "▼"} ${edge.before.toFixed(2)} to ${edge.after.toFixed(2)}`)));
  return [jumpButton(`change-${place}`, { sample: change.sample + 1, when: change.when }), edges];
}

function drawChanges() {
  const { solution, solver_verdict: cause, solver_notes: notes } = view.part;
  put("solver-verdict", cause);
  put("solver-notes", notes.map((note) => html("p", {}, `Note: ${note}.`)));
  byId("solver").hidden = !solution;
  if (!solution) return put("together");
  const moments = new Set(solution.changes.map((change) => change.sample));
  // A graph that hardly changes should look so: its wobbles do not get the chart's full height.
  const most = Math.max(0.1, largest(solution.movement));
  const width = Math.min(12, (0.7 * TRACK.width) / solution.starts.length);
  const bars = solution.starts.map((start, index) => {
    const height = (TRACK.height * solution.movement[index]) / most;
    const style = `solid ${moments.has(start) ? "alarm" : "low"}`;
    const text = `${Math.round(100 * solution.movement[index])}% of the weight moved at sample ${whole(start)}`;
    return svg("rect", { class: style, x: trackX(start), width, y: TRACK.height - height, height }, tip(text));
  });
  put("change-scale", largest(solution.movement) ? `Full height is ${Math.round(100 * most)}% of all weight.` : "None: the graph holds steady.");
  put("change-chart", track("Change of the graph over time", bars), axis(4));
  const draw = (few) => table("dated", ["when", "pairs that changed most"], few.map(changeRow));
  put("changes", solution.changes.length ? some("changes", solution.changes, 3, draw) : quiet("No moment stands out."));
}
