// The time axis that all charts share. It counts samples, since a device's clock may jump; the clock only labels it.

const TRACK = { width: 1000, height: 100 };

const along = (sample) => (sample - view.part.start) / Math.max(1, view.part.samples.at(-1) - view.part.start);
const trackX = (sample) => Number((along(sample) * TRACK.width).toFixed(1));
const sampleAt = (share) => view.part.start + share * (view.part.samples.at(-1) - view.part.start);

/** From where to where a moment's value holds on a track. */
const frameSpan = (frame) => [trackX(view.part.samples[frame - 1] ?? view.part.start), trackX(view.part.samples[frame])];

function axis(ticks = 5) {
  const { samples, ticks: labels } = view.part;
  const frames = new Set(Array.from({ length: ticks }, (_, tick) => frameAt(sampleAt(tick / (ticks - 1)))));
  const left = (frame) => `left: ${frames.size > 1 ? 100 * along(samples[frame]) : 0}%`;
  return html("div", { class: "axis" }, [...frames].map((frame) => html("span", { style: left(frame) }, labels[frame])));
}

/** A picture that takes the shape of its box. */
const stretched = (label, ...children) =>
  fill(picture(TRACK.width, TRACK.height, label, children), { preserveAspectRatio: "none" }, []);

/** A chart along the time axis. A click on it moves to that moment, as the slider does. */
function track(label, ...children) {
  const onclick = ({ clientX, currentTarget }) => {
    const box = currentTarget.getBoundingClientRect();
    go({ frame: frameAt(sampleAt((clientX - box.left) / box.width)), event: null });
  };
  return html("div", { class: "track", onclick }, stretched(label, children));
}

/** The stretches of consecutive places that have a value, as lists of places. */
function runs(values) {
  const found = [];
  values.forEach((value, place) => {
    if (value === null) return;
    if ((values[place - 1] ?? null) === null) found.push([]);
    found.at(-1).push(place);
  });
  return found;
}

/** The outline of a value that holds for each moment of a run. `height` gives it as a share of the track. */
const steps = (run, height) =>
  run.flatMap((frame) => frameSpan(frame).map((x) => [x, Math.round(TRACK.height * (1 - height(frame)))]));

const rows = (left, right, lines) =>
  html("div", {}, html("div", { class: "row heading" }, html("span", {}, left), axis(), html("span", {}, right)), lines);

/** The time of something, which moves the page to that moment. */
const jumpButton = (id, { sample, when }) => button(id, () => go({ frame: frameAt(sample), event: null }), when);

/** The same, and it brings the graph into sight. */
function goToGraph(changes) {
  go(changes);
  byId("graph-title").scrollIntoView();
  byId("graph-title").focus();
}

/** Above the slider: a bar for the events of each moment, and a tick for each moment with a gap or an incident. */
function drawOverview() {
  const { event_counts: events, gap_counts: gaps, incident_counts: incidents } = view.part;
  const most = largest(events);
  const marks = (counts, noun, style, box) =>
    counts.map((count, frame) => count && svg("rect", { class: `solid ${style}`, ...box(...frameSpan(frame), count) }, tip(counted(count, noun))));
  const bar = (left, right, count) => {
    const height = TRACK.height * (0.2 + (0.5 * count) / most);
    return { x: left, width: Math.max(2, right - left), y: TRACK.height - height, height };
  };
  put("overview", track("Incidents, events and gaps over time",
    marks(events, "event", "alarm", bar),
    marks(gaps, "gap", "together", (left) => ({ x: left, width: 3, height: TRACK.height })),
    marks(incidents, "incident", "cause", (_, right) => ({ x: right - 6, width: 6, height: TRACK.height }))));
}
