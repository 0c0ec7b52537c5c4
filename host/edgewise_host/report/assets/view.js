// What is on show. The page is drawn from `view` alone, and the address holds it, so Back works and a view can be sent.

const packed = Uint8Array.from(atob(byId("data").textContent), (letter) => letter.charCodeAt(0));
const parts = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();

/** `part` is a device's run of one channel list, and `frame` one of its moments. `event`, `channel` and `kind` (of
 * event) may be null. `opened` names the lists that are shown whole. */
let view = {};

const firstView = (part) => ({ part, frame: part.samples.length - 1, event: null, channel: null, kind: null, opened: "" });

function addressOf({ part, frame, event, channel, kind, opened }) {
  const fields = {
    part: parts.indexOf(part) || null,
    sample: frame < part.samples.length - 1 ? part.samples[frame] : null,
    event: event && part.events.indexOf(event),
    channel: part.channels[channel] ?? null,
    kind,
    opened: opened || null,
  };
  return String(new URLSearchParams(Object.entries(fields).filter(([, value]) => value !== null)));
}

/** Whatever in the address does not fit this report is passed over. */
function addressedView() {
  const fields = new URLSearchParams(location.hash.slice(1));
  const numbered = (items, field) => items[Number.parseInt(fields.get(field))] ?? null;
  const part = numbered(parts, "part") ?? parts[0];
  const channel = part.channels.indexOf(fields.get("channel"));
  return {
    part,
    frame: frameAt(Number.parseInt(fields.get("sample")), part),
    event: numbered(part.events, "event"),
    channel: channel < 0 ? null : channel,
    kind: Object.hasOwn(part.event_types, fields.get("kind")) ? fields.get("kind") : null,
    opened: fields.get("opened") ?? "",
  };
}

/** The first moment at or after a sample, or else the last. */
function frameAt(sample, { samples } = view.part) {
  const frame = samples.findIndex((end) => end >= sample);
  return frame < 0 ? samples.length - 1 : frame;
}

/** Make the view a step in the browser's history. */
function record() {
  if (addressOf(view) !== addressOf(addressedView())) location.hash = addressOf(view) || "top=";
}

function go(changes) {
  pause();
  show(changes);
  record();
}

const inFocus = (...channels) => view.channel === null || channels.includes(view.channel);
const channelName = (channel) => isolated(view.part.channels[channel]);

/** The first few items of a list, or on request all. The switch comes first, so that it stays where it was pressed. */
function some(name, items, few, draw) {
  const opened = view.opened.split(" ").filter(Boolean);
  const all = opened.includes(name) || opened.includes("all");
  const others = opened.filter((other) => other !== name && other !== "all");
  const toggle = () => go({ opened: (all ? others : [...others, name]).join(" ") });
  const words = all ? `Show only the first ${few}` : `Show all ${whole(items.length)}`;
  return [items.length > few && html("p", { class: "some" }, button(`all-${name}`, toggle, words)), draw(all ? items : items.slice(0, few))];
}
