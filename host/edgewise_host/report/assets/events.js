// Events and gaps.

const eventSubject = (event) => event.names.map(isolated).join(event.link?.directed === false ? " — " : " → ");
const isLinkEvent = (type) => type.startsWith("link ");

function eventList(id, heading, belongs) {
  const { events, event_types: types } = view.part;
  const wanted = (type) => belongs(type) && (view.kind ?? type) === type;
  const total = Object.entries(types).reduce((sum, [type, count]) => sum + (wanted(type) ? count : 0), 0);
  const listed = events.filter((event) => wanted(event.type));
  const chosen = listed.filter((event) => !event.channels.length || inFocus(...event.channels)).reverse();
  const line = (event) => [
    button(`event-${events.indexOf(event)}`, () => goToGraph({ frame: frameAt(event.sample), event }), event.when),
    [html("b", {}, event.type), ` ${eventSubject(event)} `, html("span", { class: "quiet" }, event.detail)],
  ];
  put(id, (view.kind === null || total > 0) && [
    html("h3", {}, heading),
    listed.length < total && quiet(`Of ${whole(total)}, the newest ${whole(listed.length)} are listed.`),
    chosen.length ? some(id, chosen, 8, (few) => table("dated", ["when", "what"], few.map(line))) : quiet("None."),
  ]);
}

function drawEvents() {
  eventList("alerts", "Alerts and other news", (type) => !isLinkEvent(type));
  eventList("link-events", "Links that came, went or changed", isLinkEvent);
}

function drawGaps() {
  const { gaps, gap_total: total, lost } = view.part;
  const losses = lost ? `, with ${counted(lost, "sample")} known to be lost` : "";
  const newest = gaps.length < total ? ` The newest ${whole(gaps.length)} are listed.` : "";
  const line = (gap, place) => html("p", { class: "after" }, jumpButton(`gap-${place}`, gap), html("br"), gap.what);
  put("gap-summary", total ? `${counted(total, "gap")}${losses}.${newest}` : "The stream has no gaps.");
  put("gaps", some("gaps", gaps.toReversed(), 8, (few) => few.map(line)));
}
