// Events, gaps and the state of each channel.

const newestOf = (listed, total) => (listed < total ? ` The newest ${whole(listed)} are listed.` : "");

function drawEvents() {
  const { events, event_types: types, event_total: total } = view.part;
  const kinds = Object.entries(types).map(([type, count]) => `${type} (${whole(count)})`).join(", ");
  byId("event-summary").textContent = total ? `${counted(total, "event")}: ${kinds}.${newestOf(events.length, total)}` : "";
  const chosen = events.filter((event) => !event.channels.length || inFocus(...event.channels)).reverse();
  const line = (event) => [jumpButton(event), [html("b", {}, event.type), ` ${event.subject} `, html("span", { class: "quiet" }, event.detail)]];
  showSome(byId("events"), chosen, 8, (some) => table(["when", "what"], some.map(line)), "No events.");
}

function drawGaps() {
  const { gaps, gap_total: total, lost } = view.part;
  const losses = lost ? `, with ${counted(lost, "sample")} known to be lost` : "";
  byId("gap-summary").textContent = total ? `${counted(total, "gap")}${losses}.${newestOf(gaps.length, total)}` : "";
  const facts = (gap) => [
    gap.seconds >= 1 && `about ${duration(gap.seconds)} without data`,
    gap.lost && `${counted(gap.lost, "sample")} lost`,
    gap.expired && `${counted(gap.expired, "sample")} expired on the device before a pull`,
  ];
  const line = (gap) => [jumpButton(gap), facts(gap).filter(Boolean).join(", ") || "a break of unknown length"];
  showSome(byId("gaps"), gaps.toReversed(), 8, (some) => table(["when", "what"], some.map(line)), "The stream has no gaps.");
}

function healthRow({ channel, trouble, means, deviations, missing }) {
  const name = view.part.channels[channel];
  const stretches = runs(means);
  const edge = (frame, sign) => means[frame] + sign * deviations[frame];
  const least = smallest(stretches.flat().map((frame) => edge(frame, -1)));
  const most = largest(stretches.flat().map((frame) => edge(frame, 1)));
  const outline = (run, sign) => steps(run, (frame) => (most > least ? 0.15 + (0.8 * (edge(frame, sign) - least)) / (most - least) : 0.5));
  const holes = missing.map((share, frame) => {
    if (!share) return null;
    const [left, right] = frameSpan(frame);
    const height = TRACK.height * Math.max(0.14, share);
    return svg("rect", { class: "solid alarm", x: left, width: right - left, y: TRACK.height - height, height }, tip(`${rounded(100 * share, 100)}% missing`));
  });
  const range = stretches.length ? `${rounded(least, most - least)} to ${rounded(most, most - least)}` : "";
  return html("div", { class: "row" },
    html("span", { title: name }, `${shortened(name, 22)} `, html("small", { class: "quiet" }, range)),
    track(`Level of ${name}`,
      svg("path", { class: "area together", d: stretches.map((run) => polyline([...outline(run, 1), ...outline(run, -1).reverse()])).join("") }),
      svg("path", { class: "line together", d: stretches.map((run) => polyline(outline(run, 0))).join("") }),
      holes),
    html("span", { class: trouble ? "trouble" : "quiet" }, trouble || "fine"));
}

function drawHealth() {
  const channels = view.part.health.filter((health) => inFocus(health.channel));
  showSome(byId("health"), channels, 16, (some) => rows("channel and range", "state", some.map(healthRow)), "");
}
