// Keeps the page current by asking for it again, and says so when it can't.

import { holdMovedButtons, receiptHeaders, showReceipt } from "./buttons.js";
import { morph } from "./morph.js";
import { soundAlarms } from "./sound.js";

const TIMEOUT_MS = 8000;
const RETRY_MS = 1000;
const ON_EVERY_PAGE = ["link", "troubles", "alarms"];

const title = document.title;
const byId = (id) => document.getElementById(id);

async function stayLive() {
  for (;;) {
    try {
      await refresh();
    } catch {
      holdMovedButtons(() => document.body.classList.add("cut-off"));
      await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
    announce();
  }
}

// The server sets the pace. A hidden tab still hears of alarms, but asks for no signals.
async function refresh() {
  const whole = document.body.dataset.refresh === "page" && !document.hidden;
  const query = location.search;
  const asked = receiptHeaders();
  const response = await fetch(location.origin + (whole ? location.pathname + query : "/banner"), {
    headers: { "Sensegate-Refresh": "1", ...asked },
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!fresh.getElementById("alarms")) throw new Error("the answer is not one of our pages");
  localise(fresh);
  const focused = document.activeElement;
  holdMovedButtons(() => {
    document.body.classList.remove("cut-off");
    for (const id of ON_EVERY_PAGE) morph(byId(id), fresh.getElementById(id));
    if (whole && query === location.search) morph(byId("main"), fresh.getElementById("main"));
  });
  showReceipt(asked, fresh.getElementById("receipt"));
  if (document.activeElement !== focused) {
    (focused.isConnected ? focused : byId("main")).focus({ preventScroll: true });
  }
  drawCharts();
}

// For someone who isn't looking at the page: the tab's title, and the sound.
function announce() {
  const cutOff = document.body.classList.contains("cut-off") ? "Not connected · " : "";
  document.title = byId("alarms").dataset.prefix + (cutOff || byId("troubles").dataset.prefix) + title;
  soundAlarms(JSON.parse(byId("alarms").dataset.sounds));
}

const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const timeOnly = {
  second: new Intl.DateTimeFormat(undefined, { timeStyle: "medium" }),
  minute: new Intl.DateTimeFormat(undefined, { timeStyle: "short" }),
};

function localise(page) {
  for (const time of page.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    const today = date.toDateString() === new Date().toDateString();
    time.textContent = ((today && timeOnly[time.dataset.today]) || dateAndTime).format(date);
  }
}

// Plotly is large, so only a page with a chart loads it. An alarm never waits for it.
async function drawCharts() {
  if (document.querySelector("[data-panel]")) (await import("./charts.js")).drawAll();
}

// The next refresh brings the results.
function search(text) {
  const query = new URLSearchParams(location.search);
  query.set("search", text);
  query.delete("page");
  history.replaceState(null, "", `?${query}`);
}

document.addEventListener("input", ({ target }) => {
  if (target.name === "search") search(target.value);
  if (target.name === "device") target.form.elements.exact?.remove(); // typed words are a search
});
for (const input of document.getElementsByName("zone")) input.value = dateAndTime.resolvedOptions().timeZone;

localise(document);
announce();
drawCharts();
stayLive();
