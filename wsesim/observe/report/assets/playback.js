// The mesh frame by frame, in a mix of the colors of work, waiting and idleness.

function drawPlayback() {
  const { frames, frame_cycles: length } = data.playback, cells = columns * rows;
  if (!frames) return showNothing("playback", "The run has no cycles.");
  const busy = bytesOf(data.playback.busy), waiting = bytesOf(data.playback.waiting);
  const [WORK, WAIT, IDLE] = [COLORS.vector, COLORS.receive_wait, COLORS.idle];
  const [work, wait, idle] = [WORK, WAIT, IDLE].map(
    (color) => [1, 3, 5].map((digit) => parseInt(color.slice(digit, digit + 2), 16)));
  const { paint } = meshView(byId("playback"), "Activity in one frame");
  const slider = byId("frame"), toggle = byId("play"), timeline = byId("timeline");
  const cursor = svg("rect", {
    width: 1, height: 255, fill: "none", stroke: "#1c2330", "vector-effect": "non-scaling-stroke",
  });
  let timer = null;

  function show(frame) {
    const first = frame * cells, last = Math.min((frame + 1) * length, data.cycles) - 1;
    const rounded = (level) => `${Math.round(level / 2.55)}%`;
    paint(
      (cell) => idle.map((base, c) =>
        base + ((work[c] - base) * busy[first + cell] + (wait[c] - base) * waiting[first + cell]) / 255),
      (cell) => `working ${rounded(busy[first + cell])}, waiting ${rounded(waiting[first + cell])}`);
    slider.value = frame;
    cursor.setAttribute("x", frame);
    byId("frame-cycles").textContent = `${data.copy_cycles ? "kernel " : ""}cycles ${number(frame * length)} to ${number(last)}`;
  }

  function pause() {
    clearInterval(timer);
    timer = null;
    toggle.textContent = "Play";
  }

  function play() {
    if (slider.valueAsNumber === frames - 1) show(0);
    timer = setInterval(() => (slider.valueAsNumber < frames - 1 ? show(slider.valueAsNumber + 1) : pause()), 120);
    toggle.textContent = "Pause";
  }

  timeline.setAttribute("viewBox", `0 0 ${frames} 255`);
  timeline.style.background = IDLE;
  for (let x = 0; x < frames; x++) {
    const [working, waits] = [busy, waiting].map((all) => sum(all.subarray(x * cells, (x + 1) * cells)) / cells);
    const column = (y, height, fill) => svg("rect", { x, y, width: 1, height, fill, "shape-rendering": "crispEdges" });
    timeline.append(column(255 - working, working, WORK), column(255 - working - waits, waits, WAIT));
  }
  timeline.append(cursor);
  timeline.addEventListener("click", (event) => {
    const box = timeline.getBoundingClientRect();
    show(Math.max(0, Math.min(Math.floor((event.clientX - box.left) / box.width * frames), frames - 1)));
  });
  byId("playback-legend").append(...legendItems([["working", WORK], ["waiting", WAIT], ["idle", IDLE]]),
    "A cell mixes these by their shares of the frame.");
  slider.max = frames - 1;
  slider.addEventListener("input", () => show(slider.valueAsNumber));
  toggle.addEventListener("click", () => (timer === null ? play() : pause()));
  show(0);
}
