// Makes an element like a fresh copy of itself, in place, so that focus and selection survive.

export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep")) return;
  // A chart's inside is Plotly's.
  if (old.hasAttribute("data-panel")) {
    Object.assign(old.dataset, fresh.dataset);
    old.ariaLabel = fresh.ariaLabel;
    return;
  }
  copyAttributes(old, fresh);
  copyChildren(old, fresh);
}

function copyAttributes(old, fresh) {
  // Whether a <details> is open is the reader's choice.
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

// An element with an id is only ever matched to itself: the button under a finger or the focus
// must not turn into another alarm's.
function copyChildren(old, fresh) {
  const unused = [...old.childNodes];
  const pairs = [...fresh.childNodes].map((child) => {
    const at = unused.findIndex((each) => each.nodeName === child.nodeName && each.id === child.id);
    return [at < 0 ? null : unused.splice(at, 1)[0], child];
  });
  unused.forEach((child) => child.remove());
  pairs.forEach(([match, child], index) => {
    const node = match ?? child;
    if (old.childNodes[index] !== node) old.insertBefore(node, old.childNodes[index] ?? null);
    if (match) morph(match, child);
  });
}
