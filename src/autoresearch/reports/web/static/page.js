"use strict";
// Opens iterations, colours diffs, and keeps a live page up to date. All markup comes escaped from our templates.

const live = "live" in document.body.dataset;
const POLL_MS = 1000;
const DIFF_LINES = [[/^(diff |index |--- |\+\+\+ |(new|deleted) file )/, "file"], [/^@@/, "hunk"], [/^\+/, "added"], [/^-/, "removed"]];
const sources = new WeakMap(); // the markup that an element came as, before this script touched it

function colourDiff(pre) {
  const lines = document.createElement("div");
  for (const text of pre.textContent.split("\n")) {
    const className = DIFF_LINES.find(([mark]) => mark.test(text))?.[1] ?? "";
    lines.append(Object.assign(document.createElement("span"), { textContent: text, className }));
  }
  pre.replaceChildren(lines);
}

function drawCharts(root) {
  root.querySelectorAll("[data-axis]").forEach((button) => (button.ariaPressed = button.dataset.axis === choices.axis));
  root.querySelectorAll("canvas").forEach(draw);
}

function dress(root) {
  root.querySelectorAll("pre.diff").forEach(colourDiff);
  root.querySelectorAll("pre.log").forEach((pre) => (pre.scrollTop = pre.scrollHeight));
  drawCharts(root);
}

function parse(markup) {
  return Object.assign(document.createElement("template"), { innerHTML: markup }).content;
}

function remove(element) {
  element.querySelectorAll("canvas").forEach((canvas) => Chart.getChart(canvas)?.destroy());
  element.remove();
}

// Puts `fresh` in the place of `old`, scrolled as the reader left it.
function swap(old, fresh) {
  const panes = (element) => [...element.querySelectorAll("pre, .scroll")];
  const offsets = panes(old).map((pane) => [pane.scrollLeft, pane.scrollTop]);
  old.after(fresh);
  remove(old);
  dress(fresh);
  panes(fresh).forEach((pane, index) => offsets[index] && pane.scrollTo(...offsets[index]));
}

async function fillIteration(details) {
  let fresh = details.querySelector("template")?.content.firstElementChild.cloneNode(true);
  if (live) {
    const reply = await ask(`${location.pathname}/iterations/${details.id.split("-")[1]}`);
    if (!reply?.ok) return;
    fresh = parse(await reply.text()).firstElementChild;
  }
  const old = details.querySelector(".detail");
  if (sources.get(old) === fresh.outerHTML) return;
  sources.set(fresh, fresh.outerHTML);
  if (old) return swap(old, fresh);
  details.append(fresh);
  dress(fresh);
}

function reveal(id) {
  const details = document.getElementById(id);
  if (!(details instanceof HTMLDetailsElement)) return;
  details.open = true;
  details.scrollIntoView();
}

function remember(element) {
  if ("parts" in element.dataset) [...element.children].forEach(remember);
  else sources.set(element, element.outerHTML);
}

// Makes the children of `parent` those of `fresh`, leaving alone the ones that have not changed.
function update(parent, fresh) {
  const olds = new Map([...parent.children].map((child) => [child.id, child]));
  let previous = null;
  for (const child of [...fresh.children]) {
    let shown = olds.get(child.id) ?? child;
    const isNew = !olds.delete(child.id);
    if (isNew) remember(child);
    if (shown !== (previous ? previous.nextElementSibling : parent.firstElementChild)) {
      previous ? previous.after(shown) : parent.prepend(shown);
    }
    if (isNew) dress(child);
    else if ("parts" in child.dataset) update(shown, child);
    else if (sources.get(shown) !== child.outerHTML) shown = renew(shown, child);
    previous = shown;
  }
  olds.forEach(remove);
}

function renew(old, fresh) {
  if (old instanceof HTMLDetailsElement) { // only its row changes, so it stays open
    sources.set(old, fresh.outerHTML);
    old.querySelector("summary").replaceChildren(...fresh.querySelector("summary").children);
    return old;
  }
  remember(fresh);
  swap(old, fresh);
  return fresh;
}

async function ask(address, headers = {}) {
  const reply = await fetch(address, { headers }).catch(() => null);
  const answered = reply?.ok || reply?.status === 304;
  document.getElementById("connection").textContent = answered ? "live" : "disconnected, trying again";
  return reply;
}

async function poll(tag) {
  const began = performance.now();
  const reading = document.hidden || !getSelection().isCollapsed; // an update would undo a selection
  const reply = reading ? null : await ask(location.pathname, { "If-None-Match": tag });
  const markup = reply?.ok && (await reply.text().catch(() => null));
  if (markup) {
    tag = reply.headers.get("ETag");
    update(document.getElementById("main"), parse(markup).getElementById("main"));
    await Promise.all([...document.querySelectorAll("details[open]")].map(fillIteration));
  }
  // A long run is slow to render, and the page must not take the processor from its evaluations.
  setTimeout(poll, Math.max(POLL_MS, 10 * (performance.now() - began)), tag);
}

async function copy(button) {
  const code = button.parentElement.querySelector("code");
  button.textContent = await navigator.clipboard?.writeText(code.textContent).then(() => "Copied", () => null) ?? "Selected";
  if (button.textContent === "Selected") getSelection().selectAllChildren(code);
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

document.addEventListener("toggle", ({ target }) => target.open && fillIteration(target), true);
document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-axis]")) {
    choices.axis = target.dataset.axis;
    drawCharts(document.getElementById("progress"));
  } else if (target.matches("[data-copy]")) copy(target);
  else if (target.matches("a[href^='#']")) reveal(target.hash.slice(1));
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawCharts(document));

if (live) {
  remember(document.getElementById("main"));
  setTimeout(poll, POLL_MS, "");
}
dress(document);
reveal(location.hash.slice(1));
