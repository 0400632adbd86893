// FLOPs a cycle against FLOPs a byte, both on log scales.

const rate = (point) => point.flops / point.cycles;
const intensity = (point, kind) => (point[kind] ? number(point.flops / point[kind]) : "-");

// `labelOf` gives the short text beside a point.
function rooflinePicture(roof, labelOf) {
  const { peak, points } = roof;
  const kinds = [["memory", COLORS.vector], ["fabric", COLORS.send_wait]];
  const intensities = kinds.flatMap(([kind]) =>
    [peak / roof[kind], ...points.filter((point) => point[kind]).map((point) => point.flops / point[kind])]);
  const decades = (values) =>
    [Math.floor(Math.log10(Math.min(...values) / 1.5)), Math.ceil(Math.log10(Math.max(...values) * 1.5))];
  const [x0, x1] = decades(intensities);
  const [y0, y1] = decades([peak, ...points.map(rate), ...kinds.map(([kind]) => 10 ** x0 * roof[kind])]);
  const LEFT = 64, RIGHT = 545, TOP = 12, BOTTOM = 330;
  const x = (value) => LEFT + (Math.log10(value) - x0) / (x1 - x0) * (RIGHT - LEFT);
  const y = (value) => BOTTOM - (Math.log10(value) - y0) / (y1 - y0) * (BOTTOM - TOP);
  const picture = svg("svg", { width: 560, viewBox: "0 0 560 372", role: "img", "aria-label": "Roofline" });
  const text = (attributes, content) => picture.append(svg("text", { "text-anchor": "middle", ...attributes }, content));
  const line = (d, stroke, width = 1) => picture.append(svg("path", { d, stroke, "stroke-width": width, fill: "none" }));

  for (let power = x0; power <= x1; power++) {
    line(`M${x(10 ** power)} ${TOP}V${BOTTOM}`, COLORS.idle);
    text({ x: x(10 ** power), y: BOTTOM + 16 }, number(10 ** power));
  }
  for (let power = y0; power <= y1; power++) {
    line(`M${LEFT} ${y(10 ** power)}H${RIGHT}`, COLORS.idle);
    text({ x: LEFT - 6, y: y(10 ** power) + 4, "text-anchor": "end" }, number(10 ** power));
  }
  text({ x: (LEFT + RIGHT) / 2, y: BOTTOM + 36 }, "FLOPs a byte");
  text({ transform: `translate(12 ${(TOP + BOTTOM) / 2}) rotate(-90)` }, "FLOPs a simulated cycle, on one PE");
  text({ x: RIGHT - 4, y: y(peak) - 6, "text-anchor": "end" }, `multiply-add peak: ${peak}`);
  const labels = [];  // points that lie close together share one
  for (const [kind, color] of kinds) {
    const bandwidth = roof[kind];
    line(`M${LEFT} ${y(10 ** x0 * bandwidth)}L${x(peak / bandwidth)} ${y(peak)}H${RIGHT}`, color, 2);
    for (const point of points.filter((each) => each[kind])) {
      const cx = x(point.flops / point[kind]), cy = y(rate(point));
      picture.append(svg("circle", { cx, cy, r: 4, fill: color }, svg("title", {}, `${point.name ?? `level ${point.level}`}, ${kind}`)));
      const near = labels.find((label) => Math.abs(label.cx - cx) < 24 && Math.abs(label.cy - cy) < 10);
      if (near) Object.assign(near, { cx: Math.max(near.cx, cx), words: `${near.words}, ${labelOf(point)}` });
      else labels.push({ cx, cy, words: labelOf(point) });
    }
  }
  for (const { cx, cy, words } of labels) text({ x: cx + 7, y: cy + 4, "text-anchor": "start" }, words);
  line(`M${x(peak / Math.min(roof.memory, roof.fabric))} ${y(peak)}H${RIGHT}`, "#1c2330", 2);
  return html("div", {}, picture, html("p", { class: "legend" },
    ...legendItems(kinds.map(([kind, color]) => [`${kind}, ${roof[kind]} bytes a cycle`, color]))));
}

function roofTable(roof, heading, nameOf) {
  return table([heading, ">FLOPs", ">Cycles", ">Of peak", ">FLOPs/B", ">FLOPs/B, fabric"], roof.points.map((point) => [
    nameOf(point), number(point.flops), number(point.cycles), percent(rate(point), roof.peak),
    intensity(point, "memory"), intensity(point, "fabric"),
  ]));
}

function workTable(heading, entries) {
  return table([heading, ">Elements", ">FLOPs", ">Bytes of SRAM"],
    entries.map((work) => [unbroken(work.name ?? placeOf(work)), number(work.elements), number(work.flops), number(work.sram_bytes)]));
}

function drawRoofline() {
  const roof = data.counted_roofline, { types, lines } = data.work;
  const labelOf = (point) => (point === roof.points[0] ? "run" : `${roof.points.indexOf(point)}`);
  byId("roofline").append(
    ...roof ? [rooflinePicture(roof, labelOf), html("div", { class: "scroll" },
      roofTable(roof, "Of a mean PE", (point) => (point === roof.points[0] ? point.name : `${labelOf(point)}: ${point.name}`)),
      note("Counted by the engine, for the whole run and for the states with most FLOPs. The roofs are the simulated machine's. "
        + "A blue point counts bytes of memory, and an orange one those that came from the fabric."))]
      : [html("p", { class: "wide" }, "The program does no floating-point operation on its memory, so it has no roofline.")],
    html("div", { class: "scroll" }, workTable("All PEs, by operation", Object.entries(types).map(([name, work]) => ({ name, ...work })))),
    html("div", { class: "scroll" }, workTable("By line", lines)));
  if (!data.roofline) return byId("flops-by-level").remove();
  byId("level-roofline").append(rooflinePicture(data.roofline, (point) => point.level), html("div", { class: "scroll" },
    roofTable(data.roofline, ">Level", (point) => point.level),
    note("The counts and the cycles are those that the program reports. The peak and the memory's bandwidth are the simulated machine's. "
      + "The bytes of each operation and the fabric's bandwidth are the GLOW paper's, for a CS-3.")));
}
