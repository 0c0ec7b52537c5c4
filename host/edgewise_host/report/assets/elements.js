// Making elements and words. Strings become text nodes, never markup, so a channel's name stays text.

const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child !== null));
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const tip = (text) => svg("title", {}, text);
const picture = (width, height, label, ...children) =>
  svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, ...children);
const polyline = (points) => "M" + points.map((point) => point.map((value) => Math.round(10 * value) / 10).join(" ")).join("L");

const whole = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);

/** A value with just enough digits to tell it from one that is `span` away. */
function rounded(value, span) {
  const digits = 2 + Math.ceil(Math.log10(Math.max(1, Math.abs(value) / span || 1)));
  const short = Number(value.toPrecision(Math.min(digits, 9)));
  return short && (Math.abs(short) >= 1e7 || Math.abs(short) < 1e-3) ? short.toExponential() : String(short);
}

/** Cut out the middle, since names often differ only at their ends. */
function shortened(name, length) {
  const letters = [...name];
  if (letters.length <= length) return name;
  const tail = Math.floor((length - 1) / 2);
  return [...letters.slice(0, length - 1 - tail), "…", ...letters.slice(-tail)].join("");
}

const ruler = document.createElement("canvas").getContext("2d");
function textWidth(text, size) {
  ruler.font = `${size}px ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}

/** Show the first few items in a box, and the rest on request. */
function showSome(box, items, few, draw, nothing) {
  const show = (count) => {
    box.replaceChildren(items.length ? draw(items.slice(0, count)) : html("p", { class: "quiet" }, nothing));
    if (items.length <= count) return;
    const all = { class: "more", type: "button", onclick: () => show(items.length) };
    box.append(html("button", all, `Show all ${whole(items.length)}`));
  };
  show(few);
}

function table(headings, rows) {
  const line = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, html("thead", {}, line("th", headings)), html("tbody", {}, rows.map((row) => line("td", row))));
}
