// The critical path: by cause, over time, on the mesh and by line; and what to change.

const CAUSE_COLORS = {
  vector: COLORS.vector, bank_clash: "#cc79a7", scalar: COLORS.scalar, declared: COLORS.declared,
  transfer: "#e69f00", hop: "#f0e442", link: "#d55e00", backpressure: "#8c510a", datapath: "#7b3294",
  thread: "#a6dba0", launch: "#9aa2b1", copy: "#586174", stream: "#1c2330", other: COLORS.idle,
};

function causeBar(causes, whole) {
  return bar(Object.entries(causes).map(([kind, cycles]) =>
    [`${data.path.names[kind]}: ${counted(cycles, "cycle")}`, cycles, CAUSE_COLORS[kind]]), whole);
}

// Each stop is [x, y, the cycle of arrival, whether the host has brought the path there].
function pathArrows(stops, scale) {
  const arrows = new Map(), middle = (stop) => stop.slice(0, 2).map((place) => (place + 0.5) / data.bin * scale);
  stops.slice(1).forEach((to, index) => arrows.set(`${stops[index].slice(0, 2)} ${to.slice(0, 2)} ${to[3]}`, [stops[index], to]));
  const size = Math.max(4, Math.min(scale / 4, 9)), aside = Math.min(scale / 8, 5);
  const drawn = [...arrows.values()].map(([from, to]) => {
    const [[x0, y0], [x1, y1]] = [from, to].map(middle), length = Math.hypot(x1 - x0, y1 - y0);
    const transform = `translate(${x0} ${y0}) rotate(${Math.atan2(y1 - y0, x1 - x0) * 180 / Math.PI}) translate(0 ${aside})`;
    return svg("g", { class: to[3] ? "arrow by-host" : "arrow", transform, "data-to": `${to[0]},${to[1]}` },
      svg("path", { d: `M0 0H${length - size / 2}` }),
      svg("polygon", { points: `${length},0 ${length - size},${-size / 2} ${length - size},${size / 2}` }));
  });
  const [cx, cy] = middle(stops[0]);
  return [...drawn, svg("circle", { class: "start", cx, cy, r: size / 2 + 1 })];
}

function drawPathOverTime() {
  const words = new Float64Array(bytesOf(data.path.stops).buffer);
  const stops = Array.from({ length: words.length / 4 }, (_, index) => [...words.subarray(4 * index, 4 * index + 4)]);
  const { show, overlay, scale } = heatMap(byId("path-map"), "The critical path on the mesh", PALE);
  show(floatsOf(data.path.map), "cycles on the path", (cycles) => `${counted(cycles, "cycle")} on the path`);
  const strip = byId("path-strip"), columns = Object.entries(data.path.columns).map(([kind, each]) => [kind, bytesOf(each)]);
  const count = columns[0][1].length, [first, last] = [byId("path-first"), byId("path-last")];
  strip.setAttribute("viewBox", `0 0 ${count} 255`);
  for (let x = 0; x < count; x++) {
    let y = 255;
    for (const [kind, shares] of columns.filter(([, each]) => each[x])) {
      y -= shares[x];
      strip.append(svg("rect", { x, y, width: 1, height: shares[x], fill: CAUSE_COLORS[kind], "shape-rendering": "crispEdges" }));
    }
  }
  const veils = [first, last].map(() => strip.appendChild(svg("rect", { height: 255, fill: "white", opacity: 0.75 })));
  first.max = last.max = count;
  last.value = count;

  function update() {
    const [low, high] = [first, last].map((slider) => slider.valueAsNumber).sort((a, b) => a - b);
    const [from, until] = [low, high].map((column) => Math.round(column / count * data.cycles));
    const shown = stops.filter((stop, index) => stop[2] <= until && (stops[index + 1]?.[2] ?? Infinity) > from);
    overlay.replaceChildren(...shown.length ? pathArrows(shown, scale) : []);
    filled(veils[0], { width: low }, []);
    filled(veils[1], { x: high, width: count - high }, []);
    byId("path-cycles").textContent = `${data.copy_cycles ? "kernel " : ""}cycles ${whole(from)} to ${whole(until)}`;
  }
  for (const slider of [first, last]) slider.addEventListener("input", update);
  update();
}

function drawPath() {
  if (!data.path?.cycles) {
    byId("advice").hidden = true;
    return showNothing("path-causes", data.path ? "The run has no cycles."
      : "Run it with --critical-path to see what the run's length depends on, and what to change.");
  }
  const { cycles, causes, names, lines, pes } = data.path;
  const split = (parts) => [causeBar(parts, total(parts)), html("p", { class: "legend" }, ...legendItems(
    Object.entries(parts).map(([kind, count]) => [`${names[kind]} ${percent(count, total(parts))}`, CAUSE_COLORS[kind]])))];
  const { copy, ...inKernels } = causes;
  byId("path-causes").append(...split(causes), ...copy ? [note("Without the host's copies:"), ...split(inKernels)] : []);
  if (data.cycles) drawPathOverTime();
  byId("path-pes").append(table(["PE", ">Cycles on the path", copy ? ">Share without copies" : ">Share"],
    pes.map((pe) => [peButton(pe.x, pe.y), number(pe.cycles), percent(pe.cycles, data.cycles)])));
  const longest = Math.max(...lines.map((line) => total(line.causes) - (line.causes.copy ?? 0)), 1);
  byId("path-lines").append(
    note(`These lines take ${percent(sum(lines.map((line) => total(line.causes))), cycles)} of the path.`),
    html("div", { class: "scroll" }, table(["Line", "Source", ">Cycles", ">Share", "By cause"], lines.map((line) => [
      unbroken(placeOf(line)), html("code", {}, line.text), number(total(line.causes)), percent(total(line.causes), cycles),
      causeBar(line.causes, Math.max(longest, total(line.causes))),
    ]))));
  if (!data.advice.length) return showNothing("changes", data.path.no_advice);
  byId("changes").append(
    table([">Gain in cycles", ">Share", "Line", "What it finds", "What to change", "The next limit"], data.advice.map((advice) => [
      number(advice.gain), percent(advice.gain, cycles), unbroken(placeOf(advice)), advice.finding, advice.change, advice.then,
    ])),
    note("Each gain is an estimate for that change alone. It is less if another chain of events is nearly as long."));
}

function drawAssumed() {
  const { of, whole: all, cycles, share, declared } = data.assumed, constants = Object.entries(cycles);
  if (declared) byId("trust").append(html("p", {}, `${percent(declared, all)} of ${of} is the declared cost of routines.`));
  if (!constants.length) return showNothing("assumed", `No cycle of ${of} rests on an assumed constant.`);
  byId("assumed").append(
    html("p", {}, `${percent(share, 1)} of ${of} rests on constants that the machine's file marks as assumed.`),
    table(["Constant", ">Value", ">Cycles", ">Share"],
      constants.map(([name, count]) => [name, `${data.constants[name]}`, number(count), percent(count, all)])));
}
