// The time-varying solver's undirected graphs, and the moments at which they change.

function drawTogether() {
  const { solution, samples } = view.part;
  if (!solution) return;
  const index = Math.max(0, solution.starts.findLastIndex((start) => start < samples[view.frame]));
  const edges = solution.graphs[index].map(([source, target, weight]) => ({
    source, target, kind: "together", strength: weight, share: weight,
    label: `${linkName({ source, target })}: weight ${weight.toFixed(2)}`,
  }));
  drawNetwork(byId("together"), "Channels that move together in this window", edges, solution.sizes[index]);
  byId("window").textContent =
    `Window ${index + 1} of ${solution.starts.length}, from sample ${whole(solution.starts[index])}. The heaviest edge of all has weight 1.`;
}

function changeRow(change) {
  const edges = change.edges.map((edge) => html("div", {},
    `${linkName(edge, 20)} `,
    html("span", { class: "quiet" }, `${edge.after > edge.before ? "▲" : "▼"} ${edge.before.toFixed(2)} to ${edge.after.toFixed(2)}`)));
  return [jumpButton({ sample: change.sample + 1, time: change.time }), edges];
}

function drawChanges() {
  const { solution, solver_notes: notes } = view.part;
  byId("solver-notes").replaceChildren(...notes.map((note) => html("p", { class: solution ? "quiet" : "notice" }, solution ? `Note: ${note}.` : note)));
  byId("solver").hidden = !solution;
  if (!solution) return;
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
  byId("change-scale").textContent = largest(solution.movement) ? `Full height is ${Math.round(100 * most)}% of all weight.` : "None: the graph holds steady.";
  byId("change-chart").replaceChildren(track("Change of the graph over time", bars), axis(4));
  const draw = (some) => table(["when", "edges that changed most"], some.map(changeRow));
  showSome(byId("changes"), solution.changes, 3, draw, "No moment stands out.");
}
