// Runs the Bangle.js app in Node, among stand-ins for the parts of Espruino that it uses.
// Each line in is a JSON list of actions, and each line out is what the watch did meanwhile.
// Time moves only with the actions.   node espruino.js APP STORAGE_JSON

const fs = require("fs");
const vm = require("vm");
const { EventEmitter } = require("events");

const files = JSON.parse(process.argv[3]);
const registers = { 0x18: 0xec, 0x1b: 0 }; // the KX022 as the firmware leaves it: 4 g, 12.5 Hz
const options = { wakeOnBTN1: true };
let [timeS, connected, charging, console_, acknowledging] = [0, false, false, true, false];
let [wrote, screen, buzzes, launched, pollMs, timers, onButton] = ["", [], 0, false, 80, [], null];

const emitter = (methods) => Object.assign(new EventEmitter(), methods);
const schedule = (repeats) => (run, ms) => {
  timers.push({ run, due: timeS + ms / 1000, everyS: repeats && ms / 1000 });
  return timers.at(-1);
};
const g = {
  reset: () => g,
  clear: () => ((screen = []), g),
  setFontAlign: () => g,
  setFont: () => g,
  drawString: (text) => (screen.push(text), g),
};
const watch = {
  g,
  BTN1: 17,
  getTime: () => 1.7e9 + timeS,
  btoa: (bytes) => Buffer.from(bytes).toString("base64"),
  setTimeout: schedule(false),
  setInterval: schedule(true),
  clearTimeout: (timer) => (timers = timers.filter((each) => each !== timer)),
  setWatch: (run) => (onButton = run),
  require: () => ({
    read: (name) => files[name],
    readJSON: (name) => files[name] && JSON.parse(files[name]),
    write: (name, text) => (files[name] = text),
    erase: (name) => delete files[name],
  }),
  E: emitter({ getBattery: () => 64, setConsole: (device) => (console_ = device !== null) }),
  NRF: emitter({ getSecurityStatus: () => ({ connected }) }),
  Bluetooth: emitter({ write: (text) => connected && (wrote += text) }),
  Bangle: emitter({
    accelWr(register, value) {
      const running = registers[0x18] & 0x80; // it takes settings only while standing by
      if (!running || (register === 0x18 && !(value & 0x80))) registers[register] = value;
    },
    setPollInterval: (ms) => (pollMs = ms),
    setOptions: (changes) => Object.assign(options, changes),
    setLocked() {},
    setLCDPower() {},
    buzz: () => buzzes++,
    isCharging: () => charging,
    showLauncher: () => (launched = true),
  }),
};

const actions = {
  time(toS) {
    for (let next; (next = timers.find((timer) => timer.due <= toS)); ) {
      timeS = Math.max(timeS, next.due);
      if (next.everyS) next.due += next.everyS;
      else watch.clearTimeout(next);
      next.run();
    }
    timeS = toS;
  },
  accel(atS, ...inG) {
    actions.time(atS);
    const countsPerG = 16384 >> ((registers[0x18] >> 3) & 3);
    const counts = inG.map((v) => Math.max(-32768, Math.min(Math.round(v * countsPerG), 32767)));
    const [x, y, z] = counts.map((count) => count / 8192); // whatever the range
    watch.Bangle.emit("accel", { x, y, z, mag: Math.hypot(x, y, z) });
  },
  link(up) {
    connected = up;
    watch.NRF.emit(up ? "connect" : "disconnect");
  },
  charge(on) {
    charging = on;
    watch.Bangle.emit("charging", on);
  },
  data: (text) => console_ || watch.Bluetooth.emit("data", text),
  button: (state) => options.wakeOnBTN1 || onButton({ state }), // a locked watch swallows it
  touch: () => watch.Bangle.emit("touch"),
  kill: () => watch.E.emit("kill"),
  acknowledge: (on) => (acknowledging = on), // each line at once, as a bridge does
};

vm.runInNewContext(fs.readFileSync(process.argv[2], "utf8"), watch);
require("readline")
  .createInterface({ input: process.stdin })
  .on("line", (line) => {
    let all = "";
    for (const [name, ...values] of JSON.parse(line)) {
      actions[name](...values);
      while (wrote) {
        const lines = wrote;
        [all, wrote] = [all + lines, ""];
        const number = JSON.parse(lines.trim().split("\n").at(-1))[0];
        if (acknowledging) actions.data(`{"ack":${number}}\n`);
      }
    }
    const rateHz = 12.5 * 2 ** (registers[0x1b] & 15);
    console.log(JSON.stringify({ wrote: all, screen, buzzes, launched, files, pollMs, rateHz }));
  });
