function drawHeader() {
  document.title = `${data.name}: wsesim report`;
  byId("title").textContent = `${data.name} on ${data.machine}`;
  byId("options").textContent = Object.entries(data.options).map(([name, value]) => `${name}=${value}`).join(", ");
  byId("failure").textContent = data.failure ? `This run failed: ${data.failure}` : "";
  byId("facts").append(...[
    ["PEs", `${data.width} × ${data.height}`],
    ...data.wafers ? [["In use", data.wafers]] : [],
    [data.copy_cycles ? "Kernel cycles" : "Simulated cycles", number(data.cycles)],
    [`Simulated time at ${data.constants.clock_mhz} MHz`, `${number(data.cycles / data.constants.clock_mhz)} µs`],
    ...data.copy_cycles ? [["Further cycles in host copies", number(data.copy_cycles)]] : [],
    ["Wavelet hops", number(data.wavelet_hops)],
    ["Resting on assumed constants", `${percent(data.assumed.share, 1)} of ${data.assumed.of}`],
  ].map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));
  byId("warnings").append(...data.warnings.map((text) => html("pre", {}, `Warning: ${text}`)));
  byId("binned").hidden = data.bin === 1;
  byId("binned").textContent =
    `This mesh is large, so each cell of a map is the mean of ${Math.min(data.bin, data.width)} × ${Math.min(data.bin, data.height)} PEs.`
    + ` The tables count every PE.`;
}

function linkSections() {
  for (const section of document.querySelectorAll("section:not([hidden])")) {
    const heading = section.querySelector("h2"), link = () => html("a", { href: `#${section.id}` }, heading.textContent);
    document.querySelector("nav").append(link());
    heading.replaceChildren(link());
  }
  if (location.hash && !history.state) byId(location.hash.slice(1))?.scrollIntoView();
}

// A browser would restore the controls without telling the pictures, so the page does it.
function rememberControls() {
  const controls = [...document.querySelectorAll("select, input")];
  const property = ({ type }) => ({ checkbox: "checked", "select-one": "selectedIndex" }[type] ?? "value");
  const saved = history.state ?? {};
  for (const control of controls.filter(({ id }) => id in saved)) {
    control[property(control)] = saved[control.id];
    for (const kind of ["input", "change"]) control.dispatchEvent(new Event(kind));
  }
  const save = () => history.replaceState(Object.fromEntries(controls.map((each) => [each.id, each[property(each)]])), "");
  for (const kind of ["change", "click", "hashchange"]) addEventListener(kind, save);
}

drawHeader();
drawPath();
drawAssumed();
drawOverall();
drawTime();
drawPlayback();
drawLinks();
drawLatencies();
drawClashes();
drawRoutes();
drawKernels();
drawRoofline();
drawPe();
linkSections();
rememberControls();
