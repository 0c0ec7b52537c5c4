// The state of each channel.

function healthRow({ channel, trouble, range, means, deviations, missing }) {
  const name = channelName(channel);
  const stretches = runs(means);
  const edge = (frame, sign) => means[frame] + sign * deviations[frame];
  const least = smallest(stretches.flat().map((frame) => edge(frame, -1)));
  const most = largest(stretches.flat().map((frame) => edge(frame, 1)));
  const outline = (run, sign) => steps(run, (frame) => (most > least ? 0.15 + (0.8 * (edge(frame, sign) - least)) / (most - least) : 0.5));
  const holes = missing.map((share, frame) => {
    if (!share) return null;
    const [left, right] = frameSpan(frame);
    const height = TRACK.height * Math.max(0.14, share);
    return svg("rect", { class: "solid alarm", x: left, width: right - left, y: TRACK.height - height, height }, tip(`${Number((100 * share).toPrecision(2))}% missing`));
  });
  return html("div", { class: "row" },
    html("span", {}, `${name} `, html("span", { class: "range small quiet" }, range)),
    track(`Level of ${name}`,
      svg("path", { class: "area together", d: stretches.map((run) => polyline([...outline(run, 1), ...outline(run, -1).reverse()])).join("") }),
      svg("path", { class: "line together", d: stretches.map((run) => polyline(outline(run, 0))).join("") }),
      holes),
    html("span", { class: trouble ? "trouble" : "quiet" }, trouble || "fine"));
}

function drawHealth() {
  const channels = view.part.health.filter((health) => inFocus(health.channel));
  put("health", some("health", channels, 16, (few) => rows("channel, lowest and highest value", "state", few.map(healthRow))));
}
