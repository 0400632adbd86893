// One PE beside its neighbours. A click on any map of the mesh selects it.

function selectPe(x, y) {
  byId("pe-x").value = x;
  byId("pe-y").value = y;
  byId("pe-x").dispatchEvent(new Event("input", { bubbles: true }));
}

function peButton(x, y) {
  return button(`(${x}, ${y})`, "Compare it with its neighbours", () => {
    selectPe(x, y);
    byId("one-pe").scrollIntoView({ block: "nearest" });
  });
}

// Groups of [name, map].
function peMeasures() {
  const named = (items, nameOf) => items.filter(({ map }) => map).map((item) => [nameOf(item), floatsOf(item.map)]);
  return [
    ["Cycles", [
      ...named(data.activities, ({ name }) => name),
      ["bank clashes, among the vector cycles", floatsOf(data.clash_map)],
      ...data.path ? [["on the critical path", floatsOf(data.path.map)]] : [],
    ]],
    ["Wavelets sent", data.links.length ? SIDES.map((side, port) => [side, added(data.links.map(({ maps }) => maps[port]))]) : []],
    ["Cycles by state", named(data.states, ({ name }) => name)],
    ["Cycles by line", named(data.lines, (line) => `${placeOf(line)} ${shortened(line.text, 70)}`)],
  ];
}

function drawPe() {
  const inputs = [[byId("pe-x"), data.width], [byId("pe-y"), data.height]], groups = peMeasures();

  function update() {
    const [x, y] = inputs.map(([input, size]) =>
      Math.floor(Math.max(0, Math.min(input.valueAsNumber || 0, size - 1)) / data.bin));
    const own = y * columns + x;
    const neighbours = STEPS.map(([dx, dy], side) => ({ x: x + dx, y: y + dy, side }))
      .filter((each) => each.x >= 0 && each.x < columns && each.y >= 0 && each.y < rows)
      .map((each) => ({ side: SIDES[each.side], cell: each.y * columns + each.x }));
    const compared = (value, base) => html("span", {}, number(value),
      html("small", {}, value === base ? "" : ` ${value > base ? "+" : "−"}${number(Math.abs(value - base))}`));
    const body = groups.flatMap(([title, measures]) => {
      const shown = measures.filter(([, map]) => map[own] || neighbours.some(({ cell }) => map[cell]));
      return [...shown.length ? [[html("strong", {}, title), "", ...neighbours.map(() => "")]] : [], ...shown.map(([name, map]) =>
        [name, number(map[own]), ...neighbours.map(({ cell }) => compared(map[cell], map[own]))])];
    });
    byId("pe").replaceChildren(
      table(["", `>${cellName(own)}`, ...neighbours.map(({ side, cell }) => `>${side}: ${cellName(cell)}`)], body));
    for (const mark of document.querySelectorAll(".selected")) filled(mark, { x, y }, []);
  }

  for (const [input, size] of inputs) {
    input.max = size - 1;
    input.addEventListener("input", update);
  }
  if (data.path?.pes.length) [inputs[0][0].value, inputs[1][0].value] = [data.path.pes[0].x, data.path.pes[0].y];
  update();
}
