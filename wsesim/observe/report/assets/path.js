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

// Arrows that are shorter than their heads would make a blot, so those that go on in one direction are joined.
function spacedOut(stops) {
  const SHORTEST = 16, kept = [stops[0]];
  const direction = (from, to) => `${Math.sign(to.left - from.left)},${Math.sign(to.top - from.top)}`;
  stops.slice(1).forEach((stop, index) => {
    const last = kept.at(-1), next = stops[index + 2], distance = Math.hypot(stop.left - last.left, stop.top - last.top);
    const goesOn = next && !stop.byHost && !next.byHost && ["0,0", direction(last, stop)].includes(direction(stop, next));
    if (distance > 0 && (distance >= SHORTEST || !goesOn)) kept.push(stop);
  });
  return kept;
}

function pathArrows(stops, cellSize) {
  const cell = Math.min(...cellSize), size = Math.max(5, Math.min(cell / 4, 9)), aside = Math.max(3, Math.min(cell / 8, 5));
  const arrows = new Map();  // each is drawn once, however often the path takes it
  stops.slice(1).forEach((to, index) => {
    const from = stops[index];
    arrows.set([from.left, from.top, to.left, to.top, to.byHost].join(), [from, to]);
  });
  const drawn = [...arrows.values()].map(([from, to]) => {
    const [dx, dy] = [to.left - from.left, to.top - from.top], length = Math.hypot(dx, dy);
    const transform = `translate(${from.left} ${from.top}) rotate(${Math.atan2(dy, dx) * 180 / Math.PI}) translate(0 ${aside})`;
    return svg("g", { class: to.byHost ? "arrow by-host" : "arrow", transform, "data-to": `${to.x},${to.y}` },
      svg("path", { d: `M0 0H${length - size / 2}` }),
      svg("polygon", { points: `${length},0 ${length - size},${-size / 2} ${length - size},${size / 2}` }));
  });
  return [...drawn, svg("circle", { class: "start", cx: stops[0].left, cy: stops[0].top, r: size / 2 + 1 })];
}

// Where the path works or turns. `left` and `top` are the middle of that cell on the map.
function pathStops(cellSize) {
  const words = new Float64Array(bytesOf(data.path.stops).buffer);
  return Array.from({ length: words.length / 4 }, (_, index) => {
    const [x, y, arrival, byHost] = words.subarray(4 * index, 4 * index + 4);
    const [left, top] = [x, y].map((place, axis) => (Math.floor(place / data.bin) + 0.5) * cellSize[axis]);
    return { x, y, arrival, byHost, left, top };
  });
}

function drawPathOverTime() {
  const { show, overlay, cellSize } = heatMap(byId("path-map"), "The critical path on the mesh", PALE);
  const stops = pathStops(cellSize);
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
    const shown = stops.filter((stop, index) => stop.arrival <= until && (stops[index + 1]?.arrival ?? Infinity) > from);
    overlay.replaceChildren(...shown.length ? pathArrows(spacedOut(shown), cellSize) : []);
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
      number(advice.gain),
      copy && advice.kind !== "host" ? `${percent(advice.gain, data.cycles)} without copies` : percent(advice.gain, cycles),
      unbroken(placeOf(advice)), advice.finding, advice.change, advice.then,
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
