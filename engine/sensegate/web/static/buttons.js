// The buttons that send a command, and the message that says what became of it.

const TIMEOUT_MS = 16000;
const HOLD_MS = 1500;
const MOVED_PX = 10;
const RECEIPT = "Sensegate-Receipt";

const message = document.getElementById("receipt");
const name = document.getElementById("by");
const heldUntil = new WeakMap();
let sending = 0; // requests that are on their way

// Runs a change to the page. A button that it adds, moves or aims at a newer alarm then takes no
// press for a moment, because a finger that is already on its way meant something else.
export function holdMovedButtons(change) {
  const before = survey();
  change();
  for (const [button, now] of survey()) {
    const was = before.get(button);
    if (!was || was.body !== now.body || Math.hypot(was.x - now.x, was.y - now.y) > MOVED_PX) {
      heldUntil.set(button, performance.now() + HOLD_MS);
      setTimeout(() => markHeld(button), HOLD_MS + 10);
    }
    markHeld(button);
  }
}

function survey() {
  const places = [...document.querySelectorAll("[data-post], .incident a")].map((button) => {
    const { x, y } = button.getBoundingClientRect();
    return [button, { x, y, body: button.dataset.body }];
  });
  return new Map(places);
}

const isHeld = (button) => performance.now() < (heldUntil.get(button) ?? 0);
const markHeld = (button) => (button.ariaDisabled = isHeld(button) ? "true" : null);

// With these, the server says in each refresh how this tab's last command stands.
export function receiptHeaders() {
  return { [RECEIPT]: sessionStorage.getItem("receipt") ?? "" };
}

export function showReceipt(asked, fresh) {
  if (!sending && asked[RECEIPT] === receiptHeaders()[RECEIPT]) say(fresh.textContent, fresh.className);
}

function say(text, kind) {
  if (message.textContent !== text) message.textContent = text;
  message.className = kind;
}

async function send(button) {
  const body = { ...JSON.parse(button.dataset.body), by: name.value.trim() || undefined };
  const length = button.parentElement.querySelector("[name=seconds]");
  if (length) body.seconds = Number(length.value);
  sending += 1;
  say("Sending…", "sending");
  try {
    const response = await fetch(location.origin + button.dataset.post, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    sessionStorage.setItem("receipt", response.headers.get(RECEIPT) ?? "");
    say(await response.text(), response.status === 200 ? "done" : response.ok ? "sending" : "unsent");
  } catch {
    sessionStorage.removeItem("receipt");
    say("The dashboard can't be reached, so this may not have been sent.", "unsent");
  }
  sending -= 1;
}

document.addEventListener("click", (click) => {
  const button = click.target.closest("button, a");
  if (!button) return;
  if (isHeld(button)) click.preventDefault();
  else if (button.dataset.post && click.detail < 2) send(button);
});
name.value = localStorage.getItem("name") ?? "";
name.addEventListener("input", () => localStorage.setItem("name", name.value));
