// The controls, and what each of them redraws.

const parts = JSON.parse(byId("data").textContent);
const PLAY_SECONDS = 12;
let player = null;

function extent({ start, samples, times }) {
  const counts = `samples ${whole(start)} to ${whole(samples.at(-1))}`;
  return times[0] === null ? counts : `${clock(times[0])} to ${clock(times.at(-1))}`;
}

function showFrame(frame) {
  const { samples, times } = view.part;
  view.frame = byId("slider").value = frame;
  document.body.style.setProperty("--now", `${100 * along(samples[frame])}%`);
  const sample = `sample ${whole(samples[frame])}`;
  const place = `moment ${frame + 1} of ${samples.length}`;
  const [main, aside] = times[frame] === null ? [sample, place] : [clock(times[frame]), sample];
  byId("moment").replaceChildren(html("b", {}, main), html("small", { class: "quiet" }, aside));
  drawLinks();
  drawTogether();
}

function showFocus(channel) {
  view.focus = channel;
  byId("focus").value = channel ?? "";
  drawStrengths();
  drawShapes();
  drawEvents();
  drawHealth();
  showFrame(view.frame);
}

function showPart(part) {
  pause();
  view.part = part;
  view.frame = byId("slider").max = part.samples.length - 1;
  part.links ??= linkHistories(part);
  part.layout = boxedLayout() ?? radialLayout();
  document.body.classList.toggle("wide", isWide());
  byId("extent").textContent = [part.device && `Device ${part.device}`, extent(part)].filter(Boolean).join(" · ");
  byId("part-notes").replaceChildren(...part.notes.map((note) => html("p", {}, note)));
  byId("strongest").textContent = part.strong.toFixed(2);
  const totals = {
    channels: part.channels.length,
    "latest links": part.ready.at(-1) ? part.graphs.at(-1).length : "–",
    samples: part.samples.at(-1) - part.start,
    events: part.event_total,
    gaps: part.gap_total,
  };
  byId("totals").replaceChildren(...Object.entries(totals).map(([name, total]) => html("div", {}, html("dt", {}, name), html("dd", {}, whole(total)))));
  byId("focus").replaceChildren(html("option", { value: "" }, "All channels"), ...part.channels.map((name, value) => html("option", { value }, shortened(name, 40))));
  drawOverview();
  drawChanges();
  drawGaps();
  showFocus(null);
}

function pause() {
  clearInterval(player);
  player = null;
  byId("play").textContent = "Play";
}

function play() {
  const last = view.part.samples.length - 1;
  if (view.frame === last) showFrame(0);
  player = setInterval(() => (view.frame < last ? showFrame(view.frame + 1) : pause()), Math.min(500, (1000 * PLAY_SECONDS) / last));
  byId("play").textContent = "Pause";
}

byId("play").onclick = () => (player === null ? play() : pause());
byId("slider").oninput = ({ target }) => showFrame(Number(target.value));
byId("focus").onchange = ({ target }) => showFocus(target.value === "" ? null : Number(target.value));
byId("part").onchange = ({ target }) => showPart(parts[target.selectedIndex]);
byId("part").append(...parts.map((part) => html("option", {}, `${part.device}: ${counted(part.channels.length, "channel")}, ${extent(part)}`)));
byId("parts").hidden = parts.length === 1;
showPart(parts[0]);
