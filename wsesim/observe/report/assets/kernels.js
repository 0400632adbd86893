// Each kernel's SRAM and state machines.

const bankOf = (address) => Math.floor(address / data.constants["sram.bank_bytes"]) % data.constants["sram.banks"];

// A row for each bank, with the largest arrays that start in it.
function bankMap(kernel, nameOf) {
  const MOST = 6, arrays = kernel.symbols.filter(({ bytes }) => bytes > 4);
  const row = (bank) => {
    const here = arrays.filter(({ address }) => bankOf(address) === bank);
    const names = here.slice(0, MOST).flatMap((symbol, index) => [index ? ", " : "", nameOf(symbol)]);
    return [unbroken(`Bank ${bank}`), html("span", {}, ...names, here.length > MOST ? ` and ${here.length - MOST} more` : "")];
  };
  return html("div", { id: "banks" }, table(["", "Arrays"], [...Array(data.constants["sram.banks"]).keys()].map(row)));
}

function drawClashes() {
  if (!data.bank_clashes.length) return showNothing("clashes", "No operation lost a cycle to a bank clash.");
  const operand = ({ name, address, bank, stride }) =>
    html("div", {}, html("code", {}, name), ` at ${whole(address)}, bank ${bank}, stride ${counted(stride, "byte")}`);
  byId("clashes").append(
    table(["Line", "Source", ">Cycles a PE", "Operands", "Cure", ">Removes"], data.bank_clashes.map((clash) => [
      unbroken(placeOf(clash)), html("code", {}, clash.text), number(clash.cycles / data.pes),
      unbroken(html("div", {}, ...clash.operands.map(operand))), clash.cure, clash.cured ? percent(clash.cured, 1) : "",
    ])),
    note("The operands and the cure are those of the line's worst operation. Padding also moves the arrays behind it."));
}

function sramMap(kernel) {
  const clashing = new Set(data.bank_clashes.filter((clash) => clash.kernel === kernel.name && clash.cured)
    .flatMap((clash) => clash.operands.map(({ name }) => name)));
  const nameOf = ({ name }) => html("span", clashing.has(name) ? { class: "clashing" } : {}, name);
  const size = data.constants["sram.bytes"];
  const runtime = data.constants["sram.runtime_data_bytes"] + data.constants["sram.runtime_code_bytes"];
  const used = kernel.data_bytes + kernel.code_bytes + runtime;
  const parts = [
    ["data", kernel.data_bytes, COLORS.vector],
    ["code (an estimate)", kernel.code_bytes, COLORS.declared],
    ["runtime", runtime, COLORS.receive_wait],
    ["free", Math.max(size - used, 0), COLORS.idle],
  ];
  const addresses = svg("svg", {
    viewBox: `0 0 ${kernel.data_bytes || 1} 1`, preserveAspectRatio: "none", width: "100%", height: 26,
  }, ...[...kernel.symbols].sort((a, b) => a.address - b.address).map((symbol, index) =>
    svg("rect", { x: symbol.address, width: symbol.bytes, height: 1, fill: index % 2 ? COLORS.scalar : COLORS.vector },
      svg("title", {}, `${symbol.name}: ${counted(symbol.bytes, "byte")} at ${number(symbol.address)}`))));
  const some = kernel.symbols.length < kernel.symbol_count;
  return [
    bar(parts, Math.max(size, used)),
    html("p", { class: "legend" }, ...legendItems(parts.map(([name, bytes, color]) => [`${name} ${number(bytes)}`, color]))),
    note(`${number(used)} of ${number(size)} bytes are in use. The data, by address`
      + (some ? ` (the largest ${kernel.symbols.length} of ${number(kernel.symbol_count)} symbols):` : ":")),
    addresses,
    note(`The arrays by the bank in which they start. Banks follow one another every ${counted(data.constants["sram.bank_bytes"], "byte")}.`
      + (clashing.size ? " Those in red have a clash that can be cured." : "")),
    bankMap(kernel, nameOf),
    html("div", { class: "scroll" }, table(["Symbol", "Type", ">Address", ">Bank", ">Bytes"], kernel.symbols.map((symbol) =>
      [nameOf(symbol), symbol.type, whole(symbol.address), bankOf(symbol.address), number(symbol.bytes)]))),
  ];
}

// One column of states. Jumps ahead curve on the right, and jumps back on the left.
function stateDiagram({ states, transitions }, cyclesOf) {
  const WIDTH = 560, LEFT = 125, RIGHT = 435, ROW = 28, BOX = 17, INK = "#586174";
  const picture = svg("svg", {
    width: WIDTH, viewBox: `0 0 ${WIDTH} ${states.length * ROW}`, role: "img", "aria-label": "State diagram",
  });
  const middle = (row) => (row + 0.5) * ROW, longest = Math.max(1, ...cyclesOf.values());
  states.forEach((name, row) => {
    const box = { x: LEFT, y: middle(row) - BOX / 2, width: RIGHT - LEFT, height: BOX, rx: 3 };
    const cycles = cyclesOf.get(name) ?? 0, y = middle(row) + 4;
    picture.append(svg("g", { class: "state" }, svg("title", {}, name),
      svg("rect", { ...box, fill: COLORS.scalar, "fill-opacity": 0.8 * cycles / longest, stroke: INK }),
      svg("text", { x: LEFT + 6, y }, shortened(name, 34)),
      svg("text", { x: RIGHT - 6, y, "text-anchor": "end" }, cycles ? percent(cycles, allCycles) : "")));
  });
  for (const [source, target] of transitions) {
    const from = states.indexOf(source), to = states.indexOf(target);
    let line, head;
    if (to === from + 1) {
      line = `M${WIDTH / 2} ${middle(from) + BOX / 2}V${middle(to) - BOX / 2}`;
      head = `M${WIDTH / 2} ${middle(to) - BOX / 2}l-4 -6h8z`;
    } else {
      const [x, out] = to > from ? [RIGHT, 1] : [LEFT, -1];
      const reach = x + out * Math.min(16 + 26 * Math.sqrt(Math.abs(to - from) + 0.3), 160);
      const start = middle(from) + 4, end = middle(to) - 4;
      line = `M${x} ${start}C${reach} ${start} ${reach} ${end} ${x} ${end}`;
      head = `M${x} ${end}l${7 * out} -4v8z`;
    }
    picture.append(svg("g", { class: "transition" }, svg("title", {}, `${source} → ${target}`),
      svg("path", { d: line, fill: "none", stroke: INK }), svg("path", { d: head, fill: INK })));
  }
  return picture;
}

function drawKernels() {
  const nameOf = (kernel) => `${kernel.name}, on ${counted(kernel.pes, "PE")}`;
  if (!data.kernels.length) showNothing("sram", "The layout has no kernel.");
  else {
    choose("sram-kernel", data.kernels.map(nameOf), (index) => byId("sram").replaceChildren(...sramMap(data.kernels[index])));
  }
  if (data.kernel_count > data.kernels.length) {
    byId("sram").after(note(`Of ${number(data.kernel_count)} kernels, these are the ${data.kernels.length} on the most PEs.`));
  }
  const kernels = data.kernels.filter((kernel) => kernel.state_machines.length);
  if (!kernels.length) return showNothing("diagram", "No kernel has a state machine.");
  const cyclesOf = new Map(data.states.map((state) => [state.name, total(state.activities)]));
  choose("diagram-kernel", kernels.map(nameOf), (index) => byId("diagram").replaceChildren(
    // Only the outermost machine is profiled.
    ...kernels[index].state_machines.map((machine, depth) => stateDiagram(machine, depth ? new Map() : cyclesOf)),
    note("The transitions that the states' code allows or that a PE has made, and each state's share of the cycles of all PEs.")));
}
