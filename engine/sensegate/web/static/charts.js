// Draws each panel that the server put in the page. Titles and legends are the page's own text.

await new Promise((onload, onerror) => {
  document.head.append(Object.assign(document.createElement("script"), { src: "/plotly.js", onload, onerror }));
});

const DASHES = ["solid", "7px,3px", "2px,2px", "9px,3px,2px,3px", "4px,5px", "14px,3px"]; // as in the legend
const LANE_PX = 30;
const MARGINS = { clock: { l: 44, b: 24 }, timeline: { l: 78, b: 38 }, example: { l: 40, b: 46 } };
const OPTIONS = { displayModeBar: false, responsive: true };

const dark = matchMedia("(prefers-color-scheme: dark)");
const drawn = new WeakMap();
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

export function drawAll() {
  for (const element of document.querySelectorAll("[data-panel]")) {
    const version = JSON.stringify([element.dataset, dark.matches, element.clientWidth]);
    if (drawn.get(element) !== version) draw(element);
    drawn.set(element, version);
  }
}

dark.addEventListener("change", drawAll);

function draw(element) {
  const { axis, start, end } = element.dataset;
  const panel = JSON.parse(element.dataset.panel);
  const place = axis === "example" ? (t) => t : wallClock;
  const lanes = panel.scale === "lanes";
  if (lanes) element.style.height = `${panel.lines.length * LANE_PX + 44}px`;

  const traces = panel.lines.map((line, index) => trace(line, index, panel.scale, place));
  if (panel.attention) traces.unshift(attention(panel.attention));
  const shapes = Object.values(panel.thresholds).map(threshold);
  const layout = {
    margin: { r: 8, t: 6, ...MARGINS[axis] },
    font: { family: getComputedStyle(element).fontFamily, size: 12, color: colour("muted") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    showlegend: false,
    dragmode: false,
    hovermode: lanes ? false : "x unified",
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("rule"), font: { color: colour("ink") } },
    xaxis: { ...grid(), ...timeAxis(axis, end - start, element.clientWidth), range: [place(+start), place(+end)] },
    yaxis: { ...grid(), ...valueAxis(panel) },
    shapes,
  };
  if (panel.attention) {
    Object.assign(layout.yaxis, { overlaying: "y2", tickmode: "auto" });
    layout.yaxis2 = { visible: false, fixedrange: true, rangemode: "tozero" };
  }
  Plotly.react(element, traces, layout, OPTIONS);
}

function trace(line, index, scale, place) {
  const style = { color: colour(`line-${index % DASHES.length}`), dash: DASHES[index % DASHES.length], width: 1.7 };
  const lane = { ...style, dash: "solid", width: LANE_PX * 0.6 };
  if (["silent", "fault", "stopped"].includes(line.name)) lane.color = colour("muted");
  return {
    type: "scatter",
    mode: line.values.filter((value) => value !== null).length === 1 ? "markers" : "lines",
    name: plain(line.name),
    x: line.t.map(place),
    y: line.values,
    text: scale === "pace" ? line.values.map(minutes) : undefined,
    hovertemplate: scale === "pace" ? "%{text}" : "%{y:.4~g}",
    marker: { color: style.color },
    line: scale === "lanes" ? lane : style,
  };
}

function attention(line) {
  return {
    type: "scatter",
    mode: "lines",
    name: "attention",
    x: line.t,
    y: line.values,
    yaxis: "y2",
    fill: "tozeroy",
    fillcolor: colour("attention"),
    line: { shape: "hvh", width: 1, color: colour("attention-edge") },
    hovertemplate: "%{y:.1%}",
  };
}

function threshold(value) {
  const line = { color: colour("bad"), width: 1.3, dash: "5px,4px" };
  return { type: "line", xref: "paper", x0: 0, x1: 1, y0: value, y1: value, line };
}

function grid() {
  return { fixedrange: true, zeroline: false, ticklabelstandoff: 4, gridcolor: colour("grid") };
}

function timeAxis(axis, spanS, widthPx) {
  const ticks = { nticks: Math.max(Math.floor(widthPx / 85), 4), tickangle: 0 };
  if (axis === "timeline") return { ...ticks, type: "date" };
  if (axis === "clock") return { ...ticks, type: "date", tickformat: spanS > 1800 ? "%H:%M" : "%H:%M:%S" };
  const title = { text: "seconds from the alarm", font: { size: 12 }, standoff: 8 };
  return { ...ticks, type: "linear", title, hoverformat: ".2f", zeroline: true, zerolinecolor: colour("muted") };
}

function valueAxis({ scale, lines, ticks }) {
  if (scale === "probability") return { range: [-0.04, 1.04], tickvals: [0, 0.5, 1] };
  if (scale === "lanes") {
    const ticktext = lines.map((line) => `${plain(line.name)} `);
    return { range: [lines.length - 0.5, -0.5], tickvals: [...lines.keys()], ticktext, automargin: true };
  }
  if (scale !== "pace") return { nticks: 5, automargin: true };
  return { range: [ticks.at(-1), ticks[0]], tickvals: ticks, ticktext: ticks.map(minutes) };
}

// Plotly knows no time zones, so it is given what the browser's own clock showed.
function wallClock(t) {
  const date = new Date(t * 1000);
  return new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, -1);
}

function minutes(seconds) {
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)}:${String(whole % 60).padStart(2, "0")}`;
}

// Plotly reads tags in its labels, and a model's names come from its user.
function plain(text) {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
}
