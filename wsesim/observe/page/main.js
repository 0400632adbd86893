function drawHeader() {
  document.title = `${data.name}: wsesim report`;
  byId("title").textContent = `${data.name} on ${data.machine}`;
  byId("options").textContent = Object.entries(data.options).map(([name, value]) => `${name}=${value}`).join(", ");
  byId("failure").textContent = data.failure ? `This run failed: ${data.failure}` : "";
  byId("facts").append(...[
    ["PEs", `${data.width} × ${data.height}`],
    [data.copy_cycles ? "Kernel cycles" : "Simulated cycles", number(data.cycles)],
    [`Simulated time at ${data.clock_mhz} MHz`, `${number(data.cycles / data.clock_mhz)} µs`],
    ...data.copy_cycles ? [["Further cycles in host copies", number(data.copy_cycles)]] : [],
    ["Wavelet hops", number(data.wavelet_hops)],
  ].map(([name, value]) => html("div", {}, html("dt", {}, name), html("dd", {}, value))));
  byId("binned").hidden = data.bin === 1;
  byId("binned").textContent =
    `This mesh is large, so each cell of a map is the mean of ${data.bin} × ${data.bin} PEs. The tables count every PE.`;
}

drawHeader();
drawOverall();
drawTime();
drawPlayback();
drawLinks();
drawRoutes();
drawKernels();
drawRoofline();
