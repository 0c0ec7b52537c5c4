// Small line charts. Their labels are HTML beside a picture that stretches, so they are legible at any width.

/** `curves` are pairs of a style and values from 0 to 100, which stand for the two `levels`. Values are evenly spaced
 * unless they have `places`, also from 0 to 100, as is the upright line `mark`. `ends` go below. */
function chart(title, { curves, levels, places, mark, ends }) {
  const path = ([style, values]) => {
    const point = (index) => [10 * (places?.[index] ?? (100 * index) / Math.max(1, values.length - 1)), 94 - 0.88 * values[index]];
    const d = runs(values).map((run) => polyline([run[0], ...run].map(point))).join("");
    return svg("path", { class: `line ${style}`, "stroke-width": 1.8, "stroke-linecap": "round", d });
  };
  const labels = (style, texts) => html("div", { class: style }, texts.map((text) => html("span", {}, text)));
  return html("div", { class: "chart" },
    html("span", {}, title),
    labels("levels", levels.toReversed()),
    stretched(title, mark !== undefined && svg("path", { class: "line low", d: `M${10 * mark} 0V100` }), curves.map(path)),
    labels("ends", ends));
}
