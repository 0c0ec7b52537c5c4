// Each incident with its cause, its time and the channels' traces around its start.

function incidentCard(incident) {
  const { sample, when, cause, state, detail, suspects, traces } = incident;
  const trace = ({ channel, ...drawn }) => chart(isolated(channel), drawn);
  const visit = () => goToGraph({ frame: frameAt(sample), event: null });
  return html("article", { class: `incident ${incident.open ? "open" : ""}` },
    html("h3", {}, html("span", { class: "cause" }, isolated(cause)), " · ", button(`incident-${sample}`, visit, when), " ", html("span", { class: "tag" }, state)),
    html("p", {}, detail),
    suspects.length > 0 && quiet(`Other suspects: ${suspects.map(isolated).join(", ")}`),
    html("div", { class: "tiles" }, traces.map(trace)));
}

function drawIncidents() {
  const { incidents, incident_total: total } = view.part;
  const chosen = incidents.filter((incident) => inFocus(...incident.channels));
  const none = total ? `None concerns ${view.channel === null ? "" : channelName(view.channel)}.` : "None was recorded.";
  const order = `Open ones come first, then the newest${incidents.length < total ? `; ${whole(incidents.length)} of ${whole(total)} are listed` : ""}.`;
  put("incidents", chosen.length
    ? [quiet(`Each is headed by its likeliest cause. A dotted line marks when it was raised. ${order}`), some("incidents", chosen, 3, (few) => few.map(incidentCard))]
    : quiet(none));
}
