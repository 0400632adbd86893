// Cycles by activity, state and source line, and the heat map of any of them.

function activityBar(cycles, whole) {
  return bar(data.activities.map(({ key, name }) =>
    [`${name}: ${percent(cycles[key], total(cycles))}`, cycles[key], COLORS[key]]), whole);
}

function drawOverall() {
  const cycles = Object.fromEntries(
    data.activities.map(({ key }) => [key, sum(data.states.map((state) => state.activities[key]))]));
  byId("overall").append(activityBar(cycles, allCycles));
  byId("legend").append(...legendItems(
    data.activities.filter(({ key }) => cycles[key]).map(({ key, name }) =>
      [`${key === "declared" ? "declared by pe.spend" : name} ${percent(cycles[key], allCycles)}`, COLORS[key]])));
}

// Returns link(item, text): a button that shows the map of a state or a line.
function drawHeatMap() {
  const select = byId("measure"), { show } = heatMap(byId("heat"), "The chosen measure on each PE"), measures = [];
  const group = (label, entries) => select.append(html("optgroup", { label }, ...entries.map(([text, maps, item]) => {
    measures.push({ maps, item });
    return html("option", {}, shortened(text, 60));
  })));
  const mapsOf = (...keys) => data.activities.filter(({ key }) => keys.includes(key)).map(({ map }) => map);
  group("Activities", [
    ["working: vector, scalar and declared", mapsOf("vector", "scalar", "declared")],
    ["waiting to send or to receive", mapsOf("send_wait", "receive_wait")],
    ...data.activities.map(({ name, map }) => [name, [map]]),
    ["bank clashes", [data.clash_map]],
  ]);
  group("States", data.states.filter(({ map }) => map).map((state) => [state.name, [state.map], state]));
  group("Source lines", data.lines.map((line) => [`${placeOf(line)} ${line.text}`, [line.map], line]));
  const update = () => show(added(measures[select.selectedIndex].maps), "cycles",
    (cycles) => `${counted(cycles, "cycle")}, ${percent(cycles, data.cycles)} of the run`, byId("stretch").checked);
  for (const control of [select, byId("stretch")]) control.addEventListener("change", update);
  update();
  return (item, text) => {
    if (!item.map) return text;
    return button(text, "Show on the heat map", () => {
      select.selectedIndex = measures.findIndex((measure) => measure.item === item);
      select.dispatchEvent(new Event("change", { bubbles: true }));
      byId("heat-map").scrollIntoView({ block: "nearest" });
    });
  };
}

function timeCells({ activities }, longest) {
  const cycles = total(activities);
  const waiting = (activities.send_wait ?? 0) + (activities.receive_wait ?? 0);
  return [
    number(cycles / data.pes), percent(cycles, allCycles), waiting ? number(waiting / data.pes) : "",
    activityBar(activities, total(longest.activities)),
  ];
}

function drawTime() {
  const link = drawHeatMap();
  if (!data.states.length) showNothing("states", "The run has no cycles.");
  else {
    byId("states").append(
      table(["State", ">Cycles a PE", ">Share", ">Waiting", "By activity"],
        data.states.map((state) => [link(state, state.name), ...timeCells(state, data.states[0])])),
      note("Means over all PEs. In a kernel without a state machine, the tasks stand for states, and (launch) for the "
        + "functions that the host calls. (none) is the time outside any state or task."));
  }
  if (!data.lines.length) return showNothing("lines", "No line was executed.");
  const shown = sum(data.lines.map((line) => line.cycles)), idle = sum(data.states.map((state) => state.activities.idle));
  byId("lines").append(
    note(`These ${counted(data.lines.length, "line")} take ${percent(shown, allCycles)} of the cycles of all PEs. `
      + `Other lines take ${percent(allCycles - shown - idle, allCycles)}, and the PEs are idle for ${percent(idle, allCycles)}.`),
    html("div", { class: "scroll" }, table(["Line", "Source", ">Cycles a PE", ">Share", ">Waiting", "By activity", ">Bank clashes"],
      data.lines.map((line) => [
        unbroken(link(line, placeOf(line))),
        html("code", { title: line.file }, line.text),
        ...timeCells(line, data.lines[0]),
        line.bank_clash ? number(line.bank_clash / data.pes) : "",
      ]))));
}
