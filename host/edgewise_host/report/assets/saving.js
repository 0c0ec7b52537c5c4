// The graph as a file of its own.

const PAINT = ["fill", "stroke", "stroke-width", "stroke-dasharray", "stroke-linejoin", "font-family", "dominant-baseline"];

/** The page's style sheet does not go with it, so each element takes its paint along. */
function graphAsSvg() {
  const drawn = byId("graph").querySelector("svg");
  const copy = drawn.cloneNode(true);
  const copies = copy.querySelectorAll("*");
  drawn.querySelectorAll("*").forEach((element, index) => {
    const style = getComputedStyle(element);
    for (const property of PAINT) copies[index].setAttribute(property, style.getPropertyValue(property));
  });
  copy.prepend(svg("rect", { width: "100%", height: "100%", fill: getComputedStyle(drawn.closest("section")).backgroundColor }));
  return `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(copy))}`;
}

async function graphAsPng(scale = 3) {
  const image = html("img", { src: graphAsSvg() });
  await image.decode();
  const canvas = html("canvas", { width: Math.round(scale * image.width), height: Math.round(scale * image.height) });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.toDataURL();
}

const save = (name, href) => html("a", { download: name, href }).click();
