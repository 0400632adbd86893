// The wavelets that each router sent to its neighbours.

function drawLinks() {
  if (!data.links.length) return showNothing("links", "No wavelet crossed a link.");
  const { show } = heatMap(byId("link-map"), "Wavelets that each router sent");
  let color = 0, side = 0;  // 0 is all
  function update() {
    const links = color ? [data.links[color - 1]] : data.links;
    const maps = links.flatMap((link) => (side ? [link.maps[side - 1]] : link.maps));
    show(added(maps), "wavelets sent", (hops) => counted(hops, "wavelet"));
  }
  choose("link-color", ["all", ...data.links.map((link) => `${link.color}`)], (index) => { color = index; update(); });
  choose("link-side", ["all", ...SIDES], (index) => { side = index; update(); });
  const most = Math.max(...data.links.map((link) => link.hops));
  const busiest = data.busiest_link;
  byId("links").append(
    html("p", { id: "busiest-link" }, `The busiest link of all goes ${SIDES[busiest.side]} from PE `, peButton(busiest.x, busiest.y),
      `. It carries ${counted(busiest.hops, "wavelet")} on color${busiest.colors.length > 1 ? "s" : ""} ${busiest.colors.join(", ")}, `
      + `and is in use for ${percent(busiest.cycles, data.cycles)} of the run.`),
    table([">Color", ">Hops", "", "Busiest link", ">Wavelets", ">In use"], data.links.map((link) => {
      const { x, y, side: toward, hops, cycles } = link.busiest;
      return [
        link.color, number(link.hops), bar([[percent(link.hops, data.wavelet_hops), link.hops, COLORS.vector]], most),
        `(${x}, ${y}) ${SIDES[toward]}`, number(hops), percent(cycles, data.cycles),
      ];
    })),
    note("Each wavelet keeps a link in use for one cycle"
      + (hasSeams ? `, or for ${data.constants["seam.word_cycles"]} across a seam.` : ".")));
}

function drawLatencies() {
  if (!data.latencies.length) return showNothing("latencies", "No wavelet reached a core.");
  byId("latencies").append(
    table([">Color", ">Wavelets", ">Mean", ">Held back", ">Median", ">99%", ">Longest"], data.latencies.map((each) =>
      [each.color, ...[each.wavelets, each.mean, each.held, each.p50, each.p99, each.longest].map(number)])),
    note("Cycles from entering an output queue to arriving in an input queue. Held back is the part of the mean in which a wavelet "
      + "waited for a link, for room or for those ahead of it."));
}
