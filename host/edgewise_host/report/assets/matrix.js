// The heat map of every pair, with causes before their effects. Where cells get too small, only some are named.

const MATRIX_TEXT = 11;

function drawMatrix() {
  const { order, labels, tiny_labels: tiny } = view.part;
  const room = byId("matrix").clientWidth;
  const names = room < 600 ? tiny : labels;
  const margin = 8 + largest(names.map((name) => textWidth(name, MATRIX_TEXT)));
  const cell = Math.min(40, (room - margin - MATRIX_TEXT / 2) / order.length);
  const every = Math.ceil(MATRIX_TEXT / cell);
  const side = cell * order.length;
  const offset = (channel) => cell * order.indexOf(channel);

  const headings = order.filter((_, place) => place % every === 0).map((channel) => {
    const at = offset(channel) + cell / 2;
    const style = { "font-size": MATRIX_TEXT, "font-weight": channel === view.channel ? 700 : 400 };
    return [
      svg("text", { ...style, x: -6, y: at, "text-anchor": "end" }, names[channel]),
      svg("text", { ...style, transform: `translate(${at} -6) rotate(-90)` }, names[channel]),
    ];
  });
  const mark = (link, source, target) => {
    const [x, y] = [offset(target), offset(source)];
    const group = (...children) => svg("g", { class: `cell ${link.style} ${inFocus(source, target) ? "" : "faded"}` }, tip(link.title), children);
    const roomy = cell >= 32;
    if (link.kind === "instant") {
      // In a large cell the dot takes a corner, which leaves room for the figure of a lagged link.
      const [shift, reach] = roomy ? [0.82, 0.06 + 0.07 * link.share] : [0.5, 0.25 + 0.22 * link.share];
      return group(svg("circle", { class: "solid", cx: x + shift * cell, cy: y + shift * cell, r: reach * cell }));
    }
    const ink = `fill: var(${link.share > 0.62 && !link.doubtful ? "--card" : "--ink"})`;
    const figure = { x: x + cell / 2, y: y + cell / 2, "font-size": MATRIX_TEXT, "text-anchor": "middle", style: ink };
    const box = { class: "solid", x: x + 0.05 * cell, y: y + 0.05 * cell, width: 0.9 * cell, height: 0.9 * cell, opacity: 0.2 + 0.8 * link.share };
    return group(svg("rect", box), roomy && svg("text", figure, strengthText(link.strength)));
  };
  const marks = currentLinks().toSorted((a, b) => (a.kind === "instant") - (b.kind === "instant"))
    .map((link) => [mark(link, link.source, link.target), !link.directed && mark(link, link.target, link.source)]);
  const grid = order.map((_, line) => (line % every ? "" : `M0 ${line * cell}H${side}M${line * cell} 0V${side}`)).join("");
  const size = margin + side + MATRIX_TEXT / 2;
  put("strongest", view.part.strong.toFixed(2));
  put("matrix", picture(size, size, "Link strengths, sources in rows and targets in columns",
    svg("g", { transform: `translate(${margin} ${margin})` },
      svg("rect", { class: "ground", width: side, height: side }), svg("path", { class: "grid", d: grid }), marks, headings)));
}
