// Pictures of the mesh, with a pixel for each PE or bin.

const columns = Math.ceil(data.width / data.bin);
const rows = Math.ceil(data.height / data.bin);
const hasSeams = data.seams.flat().length > 0;  // the columns, and the rows, after which a wafer ends
const VIRIDIS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const PALE = [[244, 245, 247], [253, 208, 130], [240, 130, 50]];  // for a map with arrows on it

function shade(palette, fraction) {
  const place = fraction * (palette.length - 1);
  const stop = Math.min(Math.floor(place), palette.length - 2);
  return palette[stop].map((low, channel) => low + (palette[stop + 1][channel] - low) * (place - stop));
}

function cellName(cell) {
  const span = (index, size) => {
    const first = index * data.bin, last = Math.min(first + data.bin, size) - 1;
    return first === last ? first : `${first}–${last}`;
  };
  const place = `(${span(cell % columns, data.width)}, ${span(Math.floor(cell / columns), data.height)})`;
  return data.bin > 1 ? `Mean of PEs ${place}` : `PE ${place}`;
}

// In units of a cell.
function seamLines() {
  const [xs, ys] = data.seams.map((places) => places.map((place) => (place + 1) / data.bin));
  const d = [...xs.map((x) => `M${x} 0V${rows}`), ...ys.map((y) => `M0 ${y}H${columns}`)].join("");
  return hasSeams ? ["seam-edge", "seam"].map((name) => svg("path", { class: name, d })) : [];
}

// Returns paint(colorOf, describe), both of which are functions of a cell, and an overlay with a cell's size in it.
function meshView(parent, label) {
  const scale = Math.min(560 / columns, 400 / rows, 80);
  const [width, height] = [columns, rows].map((cells) => Math.max(cells * (scale > 3 ? Math.floor(scale) : scale), 24));
  const cellSize = [width / columns, height / rows];  // a thin mesh is stretched, so that it can be seen
  const canvas = html("canvas", { width: columns, height: rows, role: "img", "aria-label": label });
  const overlay = svg("g"), selected = svg("rect", { class: "selected", width: 1, height: 1 });
  const marks = svg("svg", { viewBox: `0 0 ${width} ${height}` },
    svg("g", { transform: `scale(${cellSize})` }, ...seamLines(), selected), overlay);
  const style = `width:${width}px;aspect-ratio:${width}/${height}`;
  const readout = html("p", { class: "readout" });
  parent.append(html("div", { class: "mesh", style }, canvas, marks), readout);
  let pointed = null, describeCell;
  const tell = () => {
    readout.textContent = pointed === null
      ? `PE (0, 0) is at the top left${hasSeams ? ", and dashes mark a seam" : ""}. Point at a cell, or click to select it.`
      : `${cellName(pointed)}: ${describeCell(pointed)}`;
  };
  const cellAt = (event) => {
    const box = canvas.getBoundingClientRect();
    const index = (fraction, cells) => Math.max(0, Math.min(Math.floor(fraction * cells), cells - 1));
    return index((event.clientY - box.top) / box.height, rows) * columns
      + index((event.clientX - box.left) / box.width, columns);
  };
  canvas.addEventListener("pointermove", (event) => { pointed = cellAt(event); tell(); });
  canvas.addEventListener("click", (event) =>
    selectPe(cellAt(event) % columns * data.bin, Math.floor(cellAt(event) / columns) * data.bin));
  canvas.addEventListener("pointerleave", () => { pointed = null; tell(); });
  const paint = (colorOf, describe) => {
    const image = new ImageData(columns, rows);
    for (let cell = 0; cell < columns * rows; cell++) image.data.set([...colorOf(cell), 255], 4 * cell);
    canvas.getContext("2d").putImageData(image, 0, 0);
    describeCell = describe;
    tell();
  };
  return { paint, overlay, cellSize };
}

// Returns show(values, unit, describe, isStretched). Unless it is stretched, the scale starts at zero.
function heatMap(parent, label, palette = VIRIDIS) {
  const view = meshView(parent, label), legend = html("div", { class: "scale" });
  const gradient = `background:linear-gradient(to right,${palette.map((stop) => `rgb(${stop})`)})`;
  parent.append(legend);
  const show = (values, unit, describe, isStretched = false) => {
    const least = Math.min(...values), most = Math.max(...values), low = isStretched ? least : 0;
    view.paint((cell) => shade(palette, (values[cell] - low) / (most - low || 1)), (cell) => describe(values[cell]));
    if (least === most) legend.replaceChildren(`${number(most)} ${unit} everywhere`);
    else legend.replaceChildren(number(low), html("i", { style: gradient }), `${number(most)} ${unit}`);
  };
  return { ...view, show };
}
