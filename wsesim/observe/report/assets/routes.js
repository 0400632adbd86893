// The routes of one color, in a window that slides over the mesh.

const RAMP = 1 << 4, HAS_SWITCH = 1 << 7;
const ROUTE_TIMES = [
  ["all that were used", "used", "The routes before and after the run, and every link that carried a wavelet."],
  ["before the run", "ports", "The routes before the run."],
  ["after the run", "final", "The routes after the run."],
];
const WINDOW = 12, PITCH = 40, MARGIN = 28;

function router(inputs, outputs, x, y, place) {
  const names = (ports) => [...SIDES, "ramp"].filter((_, port) => ports >> port & 1).join(", ") || "none";
  const half = PITCH / 2, ink = COLORS.vector;
  const group = svg("g", { transform: `translate(${x} ${y})` },
    svg("title", {}, `PE ${place}: from ${names(inputs)}; to ${names(outputs)}`),
    svg("rect", {
      x: -13, y: -13, width: 26, height: 26, rx: 4, fill: "#eef0f4", stroke: inputs & HAS_SWITCH ? "#1c2330" : "none",
    }));
  STEPS.forEach(([dx, dy], side) => {
    if ((inputs | outputs) >> side & 1) {
      group.append(svg("line", { x2: dx * half, y2: dy * half, stroke: ink, "stroke-width": 2 }));
    }
    if (outputs >> side & 1) {
      const transform = `rotate(${Math.atan2(dy, dx) * 180 / Math.PI})`;
      group.append(svg("path", { d: `M${half + 2} 0l-9 -5v10z`, fill: ink, transform }));
    }
  });
  if (outputs & RAMP) group.append(svg("circle", { r: 7, fill: "white", stroke: COLORS.send_wait, "stroke-width": 2 }));
  if (inputs & RAMP) group.append(svg("circle", { r: 4.5, fill: COLORS.declared }));
  return group;
}

function drawRoutes() {
  const { xs, ys, colors } = data.routes;
  if (!colors.length) return showNothing("routes", "The layout has no routes.");
  const across = Math.min(xs.length, WINDOW), down = Math.min(ys.length, WINDOW);
  const sliders = [[byId("route-x"), xs.length - across], [byId("route-y"), ys.length - down]];
  const middle = (index) => MARGIN + (index + 0.5) * PITCH;

  function update() {
    const color = colors[byId("route-color").selectedIndex];
    const [, key, meaning] = ROUTE_TIMES[color.changes ? byId("route-time").selectedIndex : 1], ports = bytesOf(color[key]);
    byId("route-time").parentElement.hidden = !color.changes;
    const [left, top] = sliders.map(([slider]) => slider.valueAsNumber);
    const width = MARGIN + across * PITCH + 4, height = MARGIN + down * PITCH + 4;
    const picture = svg("svg", { width, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Routes" });
    const label = (x, y, text) => picture.append(svg("text", { x, y, "text-anchor": "middle" }, text));
    const cut = (d) => picture.append(svg("path", { d, stroke: "#1c2330", "stroke-dasharray": "4 4" }));
    for (let i = 0; i < across; i++) {
      label(middle(i), 18, xs[left + i]);
      if (i && xs[left + i] > xs[left + i - 1] + 1) cut(`M${middle(i - 0.5)} 0V${height}`);
    }
    for (let j = 0; j < down; j++) {
      label(13, middle(j) + 4, ys[top + j]);
      if (j && ys[top + j] > ys[top + j - 1] + 1) cut(`M0 ${middle(j - 0.5)}H${width}`);
      for (let i = 0; i < across; i++) {
        const at = 2 * ((top + j) * xs.length + left + i);
        picture.append(router(ports[at], ports[at + 1], middle(i), middle(j), `(${xs[left + i]}, ${ys[top + j]})`));
      }
    }
    byId("routes").replaceChildren(picture);
    byId("route-note").textContent = [
      color.changes ? `This color's routes can change. ${meaning}` : "",
      "A green dot sends from the core, a red ring delivers to it, and a frame marks a switch.",
      xs.length < data.width || ys.length < data.height ? "The middle of the mesh is left out, at the dashed lines." : "",
    ].join(" ");
  }

  for (const [slider, most] of sliders) {
    slider.max = most;
    slider.parentElement.hidden = !most;
    slider.addEventListener("input", update);
  }
  byId("route-time").append(...ROUTE_TIMES.map(([name]) => html("option", {}, name)));
  byId("route-time").addEventListener("change", update);
  choose("route-color", colors.map(({ color }) => `${color}`), update);
}
