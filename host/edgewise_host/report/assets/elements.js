// Making elements and words. Strings become text nodes, never markup, so a channel's name stays text.

const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const put = (id, ...children) => byId(id).replaceChildren(...children.flat(Infinity).filter(Boolean));
const quiet = (text) => html("p", { class: "quiet" }, text);
const tip = (text) => svg("title", {}, text);
const picture = (width, height, label, ...children) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, width, height, role: "img", "aria-label": label }, children);
const polyline = (points) => `M${points.map((point) => point.map((value) => Math.round(10 * value) / 10).join(" ")).join("L")}`;

/** Every control has an id, by which it gets the focus back when it is drawn anew. */
const button = (id, onclick, ...children) => html("button", { id, type: "button", class: "plain", onclick }, children);

const whole = (number) => number.toLocaleString("en-US");
const strengthText = (strength) => (strength > 0 && strength < 0.005 ? "<0.01" : strength.toFixed(2));
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);

/** A name that may run from right to left is fenced in, or it would turn round the arrow and the names beside it. */
const isolated = (name) => (/[^\0-\u058f]/.test(name) ? `\u2068${name}\u2069` : name);

const ruler = document.createElement("canvas").getContext("2d");
function textWidth(text, size) {
  ruler.font = `${size}px ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}

function table(style, headings, rows) {
  const line = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("table", { class: style }, html("thead", {}, line("th", headings)), html("tbody", {}, rows.map((row) => line("td", row))));
}
