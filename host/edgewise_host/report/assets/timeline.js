// The time axis that all charts share. It counts samples, since a device's clock may jump; the clock only labels it.

/** What is on show: a device's run of one channel list, one of its moments, and one channel or null for all. */
const view = { part: null, frame: 0, focus: null };

const TRACK = { width: 1000, height: 100 };
const DAY = 86400;

const along = (sample) => (sample - view.part.start) / Math.max(1, view.part.samples.at(-1) - view.part.start);
const trackX = (sample) => Number((along(sample) * TRACK.width).toFixed(1));
const sampleAt = (share) => view.part.start + share * (view.part.samples.at(-1) - view.part.start);
const inFocus = (...channels) => view.focus === null || channels.includes(view.focus);

/** The first moment at or after a sample. */
function frameAt(sample) {
  const frame = view.part.samples.findIndex((end) => end >= sample);
  return frame < 0 ? view.part.samples.length - 1 : frame;
}

/** From where to where a moment's value holds on a track. */
const frameSpan = (frame) => [trackX(view.part.samples[frame - 1] ?? view.part.start), trackX(view.part.samples[frame])];

/** As 2031-05-17 14:03:09, in local time. */
const clock = (time) => new Date(time * 1000).toLocaleString("sv-SE");

function duration(seconds) {
  const [size, unit] = [[DAY, "days"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Number((seconds / size).toPrecision(3))} ${unit}`;
}

function axis(ticks = 5) {
  const { times, samples } = view.part;
  const seconds = Math.abs(times.at(-1) - times[0]);
  const frames = new Set(Array.from({ length: ticks }, (_, tick) => frameAt(sampleAt(tick / (ticks - 1)))));
  return html("div", { class: "axis" }, [...frames].map((frame) => {
    const label = seconds < 30 ? whole(samples[frame]) : clock(times[frame]).slice(...(seconds > DAY / 2 ? [5, 16] : [11]));
    return html("span", { style: `left: ${100 * along(samples[frame])}%` }, label);
  }));
}

/** A chart along the time axis. A click on it moves to that moment. */
function track(label, ...children) {
  const chart = picture(TRACK.width, TRACK.height, label, ...children);
  chart.setAttribute("preserveAspectRatio", "none");
  const onclick = (click) => {
    const box = chart.getBoundingClientRect();
    showFrame(frameAt(sampleAt((click.clientX - box.left) / box.width)));
  };
  return html("div", { class: "track", onclick }, chart);
}

/** The stretches of consecutive moments that have a value, as lists of moments. */
function runs(values) {
  const found = [];
  values.forEach((value, frame) => {
    if (value === null) return;
    if ((values[frame - 1] ?? null) === null) found.push([]);
    found.at(-1).push(frame);
  });
  return found;
}

/** The outline of a value that holds for each moment of a run. `height` gives it as a share of the track. */
const steps = (run, height) =>
  run.flatMap((frame) => frameSpan(frame).map((x) => [x, Math.round(TRACK.height * (1 - height(frame)))]));

const rows = (left, right, lines) =>
  html("div", {}, html("div", { class: "row heading" }, html("span", {}, left), axis(), html("span", {}, right)), lines);

function jumpButton({ sample, time }) {
  const attributes = { type: "button", title: `Go to sample ${whole(sample)}`, onclick: () => showFrame(frameAt(sample)) };
  return html("button", attributes, time ? clock(time) : `sample ${whole(sample)}`);
}

/** Above the slider: a bar for the events of each moment, and a dark tick for each moment with a gap. */
function drawOverview() {
  const { event_counts: events, gap_counts: gaps } = view.part;
  const most = largest(events);
  const bars = events.map((count, frame) => {
    if (!count) return null;
    const [left, right] = frameSpan(frame);
    const height = TRACK.height * (0.35 + (0.65 * count) / most);
    const box = { class: "solid alarm", x: left, width: Math.max(2, right - left), y: TRACK.height - height, height };
    return svg("rect", box, tip(counted(count, "event")));
  });
  const ticks = gaps.map((count, frame) => {
    if (!count) return null;
    const box = { class: "solid together", x: frameSpan(frame)[0], width: 3, height: TRACK.height };
    return svg("rect", box, tip(counted(count, "gap")));
  });
  byId("overview").replaceChildren(track("Events and gaps over time", bars, ticks));
}
