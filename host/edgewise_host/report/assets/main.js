// The controls, and what each change of the view redraws.

const PLAY_SECONDS = 12;
const SETTLE_MS = 300;
let player = null;
let settling = null;

function drawPart() {
  const { part } = view;
  const totals = {
    incidents: part.incident_total,
    "latest links": part.ready.at(-1) ? part.graphs.at(-1).length : "–",
    channels: part.channels.length,
    samples: part.samples.at(-1) - part.start,
    events: part.event_total,
    gaps: part.gap_total,
  };
  const option = (value, text) => html("option", { value }, text);
  put("extent", [part.device && `Device ${isolated(part.device)}`, part.extent].filter(Boolean).join(" · "));
  put("totals", Object.entries(totals).map(([name, total]) => html("div", {}, html("dt", {}, name), html("dd", {}, whole(total)))));
  put("part-notes", part.notes.map((note) => html("p", {}, note)));
  put("channel", option("", "All channels"), part.labels.map((name, channel) => option(channel, name)));
  put("kind", option("", "All kinds"), Object.entries(part.event_types).map(([type, count]) => option(type, `${type} (${whole(count)})`)));
  drawOverview();
}

function setControls() {
  const { part, frame, event } = view;
  const { sample, when } = event ?? { sample: part.samples[frame], when: part.when[frame] };
  const aside = when.startsWith("sample") ? `moment ${frame + 1} of ${part.samples.length}` : `sample ${whole(sample)}`;
  byId("part").selectedIndex = parts.indexOf(part);
  byId("channel").value = view.channel ?? "";
  byId("kind").value = view.kind ?? "";
  fill(byId("slider"), { max: part.samples.length - 1, "aria-valuetext": when }, []).value = frame;
  document.querySelector("main").style.setProperty("--now", `${100 * along(sample)}%`);
  put("moment", html("b", {}, when), html("span", { class: "small quiet" }, aside));
}

/** Each panel, and what it depends on besides the part. */
const PANELS = [
  [drawPart, []],
  [drawIncidents, ["channel", "opened"]],
  [drawLinks, ["frame", "event", "channel", "opened", "width"]],
  [drawCurves, ["frame", "event", "channel", "opened"]],
  [drawEvents, ["channel", "kind", "opened"]],
  [drawGaps, ["opened"]],
  [drawStrengths, ["frame", "channel", "opened"]],
  [drawMatrix, ["frame", "event", "channel", "width"]],
  [drawChanges, ["opened"]],
  [drawTogether, ["frame", "channel", "width"]],
  [drawHealth, ["channel", "opened"]],
];

function show(changes = {}) {
  const [before, focused] = [view, document.activeElement];
  const section = focused.closest("section");
  view = { ...view, ...changes, width: document.body.clientWidth };
  for (const [draw, keys] of PANELS) {
    if (["part", ...keys].some((key) => view[key] !== before[key])) draw();
  }
  setControls();
  if (!focused.isConnected) (byId(focused.id) ?? fill(section.querySelector("h2"), { tabindex: -1 }, [])).focus();
}

function pause() {
  clearInterval(player);
  clearTimeout(settling);
  player = null;
  put("play", "Play");
}

function play() {
  const last = view.part.samples.length - 1;
  show({ frame: view.frame === last ? 0 : view.frame, event: null });
  player = setInterval(() => (view.frame < last ? show({ frame: view.frame + 1 }) : go({})), Math.min(500, (1000 * PLAY_SECONDS) / last));
  put("play", "Pause");
}

/** A whole drag of the slider is one step in the history. */
function slide(frame) {
  pause();
  show({ frame, event: null });
  settling = setTimeout(record, SETTLE_MS);
}

/** Paper has no controls, so every list is opened, and the other devices and channel lists follow this one. */
function layOutForPaper() {
  const [shown, main] = [view, document.querySelector("main")];
  document.body.classList.add("printing");
  const copies = parts.filter((part) => part !== shown.part).map((part) => {
    show({ ...firstView(part), opened: "all" });
    return main.cloneNode(true);
  });
  show({ ...shown, opened: "all" });
  main.after(...copies);
  const restore = () => {
    for (const copy of copies) copy.remove();
    document.body.classList.remove("printing");
    show(shown);
  };
  addEventListener("afterprint", restore, { once: true });
}

function followAddress() {
  if (view.part && addressOf(view) === addressOf(addressedView())) return setControls();
  pause();
  show(addressedView());
}

byId("play").onclick = () => (player === null ? play() : go({}));
byId("slider").oninput = ({ target }) => slide(target.valueAsNumber);
byId("channel").onchange = ({ target }) => go({ channel: target.value === "" ? null : Number(target.value) });
byId("kind").onchange = ({ target }) => go({ kind: target.value || null });
byId("part").onchange = ({ target }) => go(firstView(parts[target.selectedIndex]));
byId("save-svg").onclick = () => save("graph.svg", graphAsSvg());
byId("save-png").onclick = async () => save("graph.png", await graphAsPng());
addEventListener("hashchange", followAddress);
addEventListener("beforeprint", layOutForPaper);
addEventListener("resize", () => show());
put("part", parts.map((part) => html("option", {}, `${isolated(part.device)}: ${counted(part.channels.length, "channel")}, ${part.extent}`)));
byId("parts").hidden = parts.length === 1;
document.querySelector("main").hidden = false;
followAddress();
