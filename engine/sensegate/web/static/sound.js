// Sounds while an alarm is open. The sound is one looping buffer, because a browser slows the
// timers of a tab in the background.

// Each beep is [start in seconds, pitch in Hz].
const TUNES = {
  urgent: { everyS: 1.6, volume: 0.9, beeps: [[0, 988], [0.25, 740], [0.5, 988], [0.75, 740]] },
  gentle: { everyS: 5, volume: 0.5, beeps: [[0, 784], [0.25, 587]] },
};
const BEEP_S = 0.2;

const button = document.getElementById("sound");
const audio = new AudioContext();
let alarms = {}; // each open alarm's tune, by the id of its newest event
let playing = { tune: null, source: null };

export function soundAlarms(open) {
  alarms = open;
  update();
}

// Silence covers the alarms that are open now. A new one, or one that gets worse, has another id.
const silenced = () => JSON.parse(localStorage.getItem("silenced") ?? "[]");

function update() {
  const quiet = new Set(silenced());
  const tunes = Object.entries(alarms).filter(([id]) => !quiet.has(id)).map(([, tune]) => tune);
  const allowed = audio.state === "running";
  const tune = (allowed && Object.keys(TUNES).find((name) => tunes.includes(name))) || null;
  if (tune !== playing.tune) {
    playing.source?.stop();
    playing = { tune, source: tune && play(tune, true) };
  }
  const state = !allowed ? "off" : tune ? "sounding" : Object.keys(alarms).length ? "silenced" : "on";
  const labels = { off: "Turn sound on", sounding: "Silence", silenced: "Silenced", on: "Sound on" };
  button.lastElementChild.textContent = labels[state];
  button.dataset.state = state;
  button.hidden = false;
}

function play(tune, loop) {
  const { everyS, volume, beeps } = TUNES[tune];
  const rate = audio.sampleRate;
  const buffer = audio.createBuffer(1, everyS * rate, rate);
  const wave = buffer.getChannelData(0);
  for (const [start, pitch] of beeps) {
    for (let sample = 0; sample < BEEP_S * rate; sample++) {
      const t = sample / rate;
      const fade = Math.min(1, t / 0.01, (BEEP_S - t) / 0.05); // or each beep would click
      wave[Math.round(start * rate) + sample] = volume * fade * Math.sin(2 * Math.PI * pitch * t);
    }
  }
  const source = new AudioBufferSourceNode(audio, { buffer, loop });
  source.connect(audio.destination);
  source.start();
  return source;
}

button.addEventListener("click", () => {
  const { state } = button.dataset;
  if (state === "sounding") localStorage.setItem("silenced", JSON.stringify(Object.keys(alarms)));
  else if (state === "silenced") localStorage.removeItem("silenced");
  else if (!Object.keys(alarms).length) play("gentle", false); // so that the volume can be checked
  update();
});
// A browser allows sound only once someone has pressed something on the site.
for (const type of ["click", "keyup"]) document.addEventListener(type, () => audio.resume());
audio.addEventListener("statechange", update);
