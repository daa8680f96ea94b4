// Draws the arrays of fitline.plots.scenes with Plotly. It follows page.js, and uses its byId.

const [BLUE, ORANGE, GREEN, GRID] = ["#0072B2", "#D55E00", "#009E73", "#E9ECEF"];
const CONFIG = { responsive: true, displayModeBar: false, scrollZoom: false, showTips: false };
const STILL = { ...CONFIG, staticPlot: true }; // so that a swipe on it scrolls the page
const PHONE = matchMedia("(max-width: 36rem)");
const FONT = { family: getComputedStyle(document.body).fontFamily, color: "#566270", size: 12 };

// Plotly reads a label as markup.
const title = (text) => ({ text: text.replaceAll("&", "&amp;").replaceAll("<", "&lt;"), standoff: 8 });
const width = (text) => text.replace(/[^\0-\u2e7f]/g, "xx").length; // a Chinese character counts twice
const shortened = (text) => (width(text) <= 24 ? text : shortened(`${text.slice(0, -2)}…`));

function whenSceneChanges(id, draw) {
  const part = byId(id);
  const read = () => {
    const data = part.querySelector("data");
    part.closest(".card").classList.toggle("stale", !data);
    if (data) draw(JSON.parse(data.value));
  };
  part?.addEventListener("swapped", read);
  if (part) PHONE.addEventListener("change", read);
  if (part) read();
}

function camera() {
  const angle = (byId("turn").value * Math.PI) / 180;
  const far = PHONE.matches ? 2.9 : 1.9;
  return { eye: { x: far * Math.cos(angle), y: far * Math.sin(angle), z: 0.55 }, center: { x: 0, y: 0, z: -0.15 } };
}

function drawPlane({ x, y, actual, predicted, grid_x, grid_y, grid_z, labels }) {
  const few = x.length <= 100;
  const stems = (from, to) => from.flatMap((value, row) => [value, to[row], null]);
  const colorscale = [[0, "#cfe6f5"], [1, BLUE]];
  const traces = [
    { type: "surface", x: grid_x, y: grid_y, z: grid_z, colorscale, opacity: 0.7, showscale: false, hoverinfo: "x+y+z" },
    { type: "scatter3d", mode: "markers", x, y, z: actual, marker: { size: few ? 5 : 2.2, color: ORANGE }, hoverinfo: "x+y+z" },
    { type: "scatter3d", mode: "lines", visible: few, x: stems(x, x), y: stems(y, y), z: stems(actual, predicted), line: { color: ORANGE, width: 2 }, hoverinfo: "skip" },
  ];
  // On a phone the names would be cut off, so they stand in a key under the picture.
  const [xaxis, yaxis, zaxis] = (PHONE.matches ? [..."xyz"] : labels).map((label) => ({ title: title(label), gridcolor: "#d5dbe1", showbackground: true, backgroundcolor: "#f6f8fa", zeroline: false, nticks: PHONE.matches ? 4 : 6 }));
  const scene = { xaxis, yaxis, zaxis, camera: camera(), aspectratio: { x: 1.15, y: 1.15, z: 0.8 } };
  Plotly.react("plane", traces, { scene, font: FONT, showlegend: false, margin: { l: 0, r: 0, t: 0, b: 0 } }, CONFIG);
}

// Fixed to the data, so that a diverging run is seen to leave.
function flatLayout(labels, xs, ys, room) {
  const [xaxis, yaxis] = [xs, ys].map((values, place) => {
    const [low, high] = [Math.min(...values), Math.max(...values)];
    const range = [low - room * (high - low), high + room * (high - low)];
    return { title: title(PHONE.matches ? shortened(labels[place]) : labels[place]), range, fixedrange: true, gridcolor: GRID, zeroline: false, automargin: true };
  });
  return { xaxis, yaxis, font: FONT, showlegend: false, hovermode: false, margin: { l: 50, r: 8, t: 8, b: 44 } };
}

let film, timer;

function drawFilm(scene) {
  const { x, y, grid, labels, landscape: map } = (film = scene);
  const few = x.length <= 100;
  const rows = { mode: "markers", x, y, marker: { color: BLUE, size: few ? 9 : 5, opacity: few ? 0.85 : 0.4 } };
  Plotly.react("line", [rows, { mode: "lines", x: grid, y: [], line: { color: ORANGE, width: 3 } }], flatLayout(labels, x, y, 0.08), STILL);
  // Plotly spaces contours evenly, and the root of the loss spaces the rings evenly too.
  const z = map.loss.map((row) => row.map((loss) => Math.sqrt(Math.max(loss - map.levels[0], 0))));
  const colorscale = [[0, "#ffffff"], [1, "#8fc1e3"]];
  const traces = [
    { type: "contour", x: map.grid_x, y: map.grid_y, z, ncontours: 18, colorscale, showscale: false, line: { color: "#7fa9c7", width: 0.7 } },
    { mode: "markers", x: [map.optimum[0]], y: [map.optimum[1]], marker: { symbol: "star", size: 15, color: GREEN } },
    { mode: "lines+markers", x: [], y: [], line: { color: ORANGE, width: 1 }, marker: { size: 5 } },
  ];
  const name = { x: map.optimum[0], y: map.optimum[1], text: byId("contours").dataset.optimum, showarrow: false, yshift: -20, font: { color: "#096647" }, bgcolor: "#ffffffc0" };
  Plotly.react("contours", traces, { ...flatLayout(map.labels, map.grid_x, map.grid_y, 0), annotations: [name] }, STILL);
  byId("scrub").max = scene.frames.length - 1;
  byId("scrub").value = timer ? 0 : byId("scrub").max;
  showFrame();
}

function showFrame() {
  const frame = byId("scrub").valueAsNumber;
  const { path_x, path_y, steps, losses } = film.landscape;
  const at = film.frames[frame];
  Plotly.restyle("line", { y: [film.lines[frame]] }, [1]);
  Plotly.restyle("contours", { x: [path_x.slice(0, at + 1)], y: [path_y.slice(0, at + 1)] }, [2]);
  byId("step").value = byId("scrub").ariaValueText = steps[at];
  byId("loss").value = losses[at]?.toPrecision(4) ?? "∞";
}

function setPlaying(playing) {
  const [button, scrub] = [byId("play"), byId("scrub")];
  clearInterval(timer);
  button.textContent = playing ? button.dataset.pause : button.dataset.play;
  if (playing && scrub.value === scrub.max) scrub.value = 0;
  timer = playing && setInterval(() => {
    showFrame();
    if (scrub.value === scrub.max) setPlaying(false);
    else scrub.stepUp();
  }, 90);
}

whenSceneChanges("plane-scene", drawPlane);
whenSceneChanges("film-scene", drawFilm);
const turn = () => byId("plane")?.data && Plotly.relayout("plane", { "scene.camera": camera() });
byId("turn")?.addEventListener("input", turn);
byId("play").addEventListener("click", () => film && setPlaying(!timer));
byId("film-scene").addEventListener("click", ({ target }) => {
  if (!target.dataset.set) return;
  document.querySelector(".stage").scrollIntoView({ block: "nearest" });
  if (!matchMedia("(prefers-reduced-motion)").matches) setPlaying(true);
});
byId("scrub").addEventListener("input", () => {
  setPlaying(false);
  if (film) showFrame();
});
