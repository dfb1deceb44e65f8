// sensegate for the Bangle.js 2: a clock that watches for blows, sends the acceleration around
// each to `sensegate ble`, asks "Are you OK?" and calls for help. See docs/bluetooth.md.

var storage = require("Storage");
var settings = storage.readJSON("sensegate.json", true) || {};

var BLOW_G = settings.blow_g === undefined ? 1.6 : settings.blow_g; // 0 streams everything
var PERIOD_MS = 40;
var HOLE_MS = 500; // a longer pause between samples was not watched
var CHUNK = 10; // samples in a message
var SETTLE_MS = 2000; // a run of blows, as in jogging, is sent only once it has ended
var LEAD_IN_CHUNKS = 25; // 10 s, of which SETTLE_MS follow the blow
var TAIL_MS = 14000; // after the blow: time for the gateway to decide, and to ask for more
var HEARTBEAT_MS = 14000; // a gateway allows 30 s of silence
var STUCK_MS = 900000; // a sensor that hasn't changed for this long is not watching
var BATTERY_MS = 300000;
var MAX_QUEUED = 300; // two minutes of samples, kept while out of range
var RESEND_MS = 2000;
var LOST_MS = 35000; // with no acknowledgement
var HOLD_MS = 2000; // on the button, for help
var PRESS_MS = 1000; // at most, for "I'm OK": a longer one may be a call that was let go too soon
var SOS_FILE = "sensegate.sos"; // exists until the bridge has the call, which so outlasts a reboot

var startedS = getTime();

function now() {
  return Math.round((getTime() - startedS) * 1000);
}

// ---- Sending: one message at a time, repeated until the bridge acknowledges it.

var queue = [];
var urgent = []; // the button's, which go first
var sending = null;
var number = 0;
var sentMs = 0;
var ackedMs = -LOST_MS;
var connected = NRF.getSecurityStatus().connected;

function transmit() {
  sentMs = now();
  if (connected) Bluetooth.write("[" + number + "," + sentMs + "," + sending + "]\n");
}

function sendNext() {
  if (sending) return;
  sending = urgent.length ? urgent.shift() : queue.shift();
  if (!sending) return;
  number++;
  transmit();
}

function enqueue(message) {
  if (queue.length >= MAX_QUEUED) queue.shift();
  queue.push(message);
  sendNext();
}

function sendUrgently(message) {
  if (message !== sending && urgent.indexOf(message) < 0) urgent.push(message);
  sendNext();
}

function acknowledged(which) {
  ackedMs = now();
  if (which !== number || !sending) return;
  if (sending === '["sos"]') storage.erase(SOS_FILE);
  sending = null;
  sendNext();
}

// ---- Watching: chunks of samples are sent during a burst, and otherwise kept as its lead-in.

var chunk = new Int16Array(CHUNK * 3);
var filled = 0;
var firstMs = 0;
var lastMs = 0;
var leadIn = [];
var blowMs = null; // the latest blow, until its burst starts
var burstUntilMs = 0;
var quietFromMs = 0; // since when samples have been watched without a break, and not sent
var coveredMs = 0; // up to when the gateway has been sent samples or a heartbeat
var heartbeatMs = -HEARTBEAT_MS;
var heartbeat = null;
var magnitude = 0;
var changedMs = 0;

function streaming() {
  return !BLOW_G || prompt.stream || lastMs < burstUntilMs;
}

function claimWatched(toMs) {
  heartbeatMs = lastMs;
  if (toMs - Math.max(coveredMs, quietFromMs) < 2 * PERIOD_MS) return;
  if (lastMs - changedMs > STUCK_MS) return;
  coveredMs = toMs;
  // Out of range, a heartbeat replaces the last one, which it covers too.
  var start = '["watched",' + quietFromMs + ",";
  if (heartbeat && queue[queue.length - 1] === heartbeat && heartbeat.indexOf(start) === 0) {
    queue.pop();
  }
  heartbeat = start + toMs + "]";
  enqueue(heartbeat);
}

function closeChunk() {
  var data = btoa(new Uint8Array(chunk.buffer, 0, filled * 6));
  var message = '["xyz",' + firstMs + "," + lastMs + ',"' + data + '"]';
  filled = 0;
  leadIn.push({ firstMs: firstMs, message: message });
  if (blowMs !== null && lastMs - blowMs >= SETTLE_MS) {
    burstUntilMs = blowMs + TAIL_MS;
    blowMs = null;
  }
  if (streaming()) {
    claimWatched(leadIn[0].firstMs);
    while (leadIn.length) enqueue(leadIn.shift().message);
    quietFromMs = coveredMs = heartbeatMs = lastMs;
  } else {
    if (leadIn.length > LEAD_IN_CHUNKS) leadIn.shift();
    // A blow that may yet start a burst is not vouched for.
    if (lastMs - heartbeatMs >= HEARTBEAT_MS) claimWatched(blowMs === null ? lastMs : blowMs);
  }
}

function onAcceleration(a) {
  var ms = now();
  // Samples of a chunk are taken to be evenly spaced, so a missed one ends it.
  if (filled && ms - lastMs > 1.75 * PERIOD_MS) closeChunk();
  if (ms - lastMs > HOLE_MS) {
    claimWatched(blowMs === null ? lastMs : blowMs);
    quietFromMs = ms;
  }
  if (!filled) firstMs = ms;
  lastMs = ms;
  // The firmware scales for a range of 4 g, so at 8 g it reports half.
  chunk[filled * 3] = Math.round(a.x * 2000);
  chunk[filled * 3 + 1] = Math.round(a.y * 2000);
  chunk[filled * 3 + 2] = Math.round(a.z * 2000);
  if (a.mag !== magnitude) changedMs = ms;
  magnitude = a.mag;
  if (a.mag * 2 > BLOW_G) blowMs = ms;
  if (++filled === CHUNK) closeChunk();
}

function setAccelerometer(range, rate, pollMs) {
  Bangle.accelWr(0x18, range); // standing by, or it takes no settings
  Bangle.accelWr(0x1b, rate);
  Bangle.accelWr(0x18, range | 0x80);
  Bangle.setPollInterval(pollMs);
}

// ---- The wearer: the screen, the buzzer and the button.

var prompt = {};
var shown = "";
var holding = null;
var pressedMs = 0;
var sosMs = -LOST_MS;

function watched() {
  return connected && prompt.watched && now() - ackedMs < LOST_MS;
}

function sosUnconfirmed() {
  return sending === '["sos"]' || urgent.indexOf('["sos"]') >= 0 || now() - sosMs < 5000;
}

function screenText() {
  var date = new Date();
  var time = date.getHours() + ":" + ("0" + date.getMinutes()).substr(-2);
  if (!watched()) return [sosUnconfirmed() ? "No help yet" : time, "NOT WATCHED", "No link to home"];
  if (prompt.calling) return ["Calling help", "Press if", "you are OK"];
  if (sosUnconfirmed()) return ["Sending", "your call", "for help"];
  if (prompt.asking) return ["Are you OK?", "Press: I'm OK", "Hold: help"];
  return [time, "Hold button", "for help"];
}

function draw() {
  var lines = screenText();
  if (lines.join() === shown) return;
  shown = lines.join();
  g.reset().clear().setFontAlign(0, 0);
  g.setFont("Vector", lines[0].length > 5 ? 22 : 56).drawString(lines[0], 88, 55);
  g.setFont("Vector", 18).drawString(lines[1], 88, 115).drawString(lines[2], 88, 145);
}

function callForHelp() {
  holding = null;
  sosMs = now();
  storage.write(SOS_FILE, "1");
  sendUrgently('["sos"]');
  Bangle.buzz(800);
  draw();
}

function onButton(event) {
  if (event.state) {
    light();
    if (holding) return;
    pressedMs = now();
    holding = setTimeout(callForHelp, HOLD_MS);
    return;
  }
  if (!holding) return;
  clearTimeout(holding);
  holding = null;
  // A second press just after calling is a plea, not "I'm OK".
  var id = now() - sosMs > 10000 && (prompt.calling || prompt.asking);
  if (!id || now() - pressedMs > PRESS_MS) return;
  sendUrgently(JSON.stringify(["ok", id]));
  Bangle.buzz(100);
}

var received = "";

function onData(text) {
  var lines = (received + text).split("\n");
  received = lines.pop().substr(0, 500);
  lines.forEach(function (line) {
    var message;
    try {
      message = JSON.parse(line) || {};
    } catch (error) {
      return;
    }
    if (message.ack) acknowledged(message.ack);
    if (!message.prompt) return;
    if (message.prompt.asking && message.prompt.asking !== prompt.asking) ask();
    prompt = message.prompt;
    draw();
  });
}

var askedMs = 0;

function light() {
  Bangle.setLocked(false);
  Bangle.setLCDPower(1);
}

function ask() {
  askedMs = now();
  light();
  Bangle.buzz(300);
}

var batteryMs = 0;

function sendBattery() {
  batteryMs = now();
  enqueue(JSON.stringify(["battery", E.getBattery(), !!Bangle.isCharging()]));
}

function everySecond() {
  if (sending && now() - sentMs >= RESEND_MS) transmit();
  if (connected && now() - batteryMs >= BATTERY_MS) sendBattery();
  // Short and sparse, since the gateway is judging from the same wrist whether the wearer is still.
  if (prompt.asking && watched() && now() - askedMs >= 5000 && prompt.stream) ask();
  draw();
}

// ---- Starting.

// While the app runs, nothing that arrives over Bluetooth is run as code.
E.setConsole(null, { force: true });
Bluetooth.removeAllListeners("data");
Bluetooth.on("data", onData);
NRF.on("connect", function () {
  connected = true;
  received = "";
  sendBattery(); // the bridge waits to be spoken to
});
NRF.on("disconnect", function () {
  connected = false;
  prompt.watched = prompt.stream = false;
});

Bangle.setOptions({
  powerSave: false, // it slows the accelerometer after a still minute
  btnLoadTimeout: 0, // a held button would leave the app
  wakeOnBTN1: false, // a press that wakes the watch is not passed on
  lcdPowerTimeout: 0, // nor is any press while the screen is off
});
setAccelerometer(0x74, 0x41, PERIOD_MS); // 8 g, 25 Hz
Bangle.on("accel", onAcceleration);
Bangle.on("charging", sendBattery);
setWatch(onButton, BTN1, { repeat: true, edge: "both", debounce: 25 });
setInterval(everySecond, 1000);

// The way out, which a wearer can't take by accident: on the charger, press and then touch.
Bangle.on("touch", function () {
  if (Bangle.isCharging()) Bangle.showLauncher();
});
E.on("kill", function () {
  setAccelerometer(0x6c, 0, 80); // the firmware's own 4 g and 12.5 Hz
  Bangle.setOptions({ powerSave: true, btnLoadTimeout: 1500, wakeOnBTN1: true });
});

if (storage.read(SOS_FILE)) sendUrgently('["sos"]');
sendBattery();
draw();
