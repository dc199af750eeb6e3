// Sends answers without leaving the page, keeps each one until the server has it, and adds the keys.
"use strict";

const SETTLE_MS = 300; // The second half of a double click must not answer the next item.
const TAPS_MS = 700; // Nor must a second tap that comes within this time of the first.
const PATIENCE_MS = 15000;
const find = (selector) => document.querySelector(selector);
const shelf = `crowdwise-${find("main").dataset.shelf}`;
const request = () => find("#item:not([data-again])")?.dataset.request;
const busy = () => find("main").hasAttribute("aria-busy");
const boxes = () => [...document.querySelectorAll("[name=ticked]")];
const ticked = () => boxes().filter((box) => box.checked).map((box) => box.value);
const several = () => (find(".several") ? Object.fromEntries(new FormData(find(".several"))) : {});
const questions = () => [...document.querySelectorAll(".several fieldset")];
const pause = (ms) => new Promise((done) => setTimeout(done, ms));

let elapsed = 0; // How long this item has been in view, up to `since`.
let since = null;
let typed = "";
let typedAt = 0;
let tappedAt = -Infinity;

// Storage can be switched off. Then an unsent answer lasts as long as the page does.
function keep(name, value) {
  try {
    if (value === null) localStorage.removeItem(`${shelf}-${name}`);
    else localStorage.setItem(`${shelf}-${name}`, JSON.stringify(value));
  } catch {}
}

function kept(name) {
  try {
    return JSON.parse(localStorage.getItem(`${shelf}-${name}`));
  } catch {
    return null;
  }
}

function tick() {
  const now = performance.now();
  if (since !== null) elapsed += now - since;
  since = document.hidden ? null : now;
  keep("draft", request() ? { request: request(), elapsed, text: find("[name=label]")?.value, ticked: ticked(), several: several() } : null);
}

function begin() {
  const draft = kept("draft");
  const field = find("[name=label]");
  const same = draft !== null && draft.request === request();
  if (same && field && !field.value) field.value = draft.text ?? "";
  if (same) for (const box of boxes()) box.checked ||= draft.ticked?.includes(box.value);
  for (const input of same ? document.querySelectorAll(".several fieldset input") : []) {
    const value = draft.several?.[input.name];
    if (input.dataset.kind || input.type === "hidden") input.value ||= value ?? "";
    else input.checked ||= value === input.value;
  }
  [elapsed, since, typed] = [same ? draft.elapsed : 0, null, ""];
  tick();
  find("[autofocus]")?.focus({ preventScroll: true });
}

async function post(fields) {
  for (let wait = 500; ; wait = Math.min(2 * wait, 8000)) {
    try {
      const body = new URLSearchParams(fields);
      const signal = AbortSignal.timeout?.(PATIENCE_MS);
      const headers = { Prefer: "return=representation" };
      const reply = await fetch(location.pathname, { method: "POST", headers, body, signal });
      if (reply.status < 500 && ![408, 429].includes(reply.status)) return await reply.text();
    } catch {}
    find("#connection").textContent = "No connection. Your answer is kept, and will be sent when it is back.";
    await Promise.race([pause(wait), new Promise((done) => addEventListener("online", done, { once: true }))]);
  }
}

async function send(fields) {
  find("main").setAttribute("aria-busy", "true");
  keep("unsent", fields);
  find("#answer")?.setAttribute("inert", ""); // What is kept is what is sent, so it cannot be edited meanwhile.
  const next = new DOMParser().parseFromString(await post(fields), "text/html").querySelector("main");
  keep("unsent", null);
  find("#connection").textContent = next ? "" : "The server refused that answer. Reload the page to try again.";
  if (!next) return;
  history.replaceState(null, "", next.querySelector("[data-again]") ? location.href : location.pathname);
  if (!next.querySelector("#item, #last-problem")) return location.reload();

  for (const panel of next.querySelectorAll("details:not(#flag)")) panel.open = find(`#${panel.id}`)?.open ?? panel.open;
  next.setAttribute("aria-busy", "true");
  find("main").replaceWith(document.importNode(next, true));
  begin();
  if (find("#item")?.getBoundingClientRect().top < 0) find("#item").scrollIntoView();
  await pause(Math.max(SETTLE_MS, tappedAt + TAPS_MS - performance.now()));
  find("main").removeAttribute("aria-busy");
}

// With the keys 1 to 12, a 1 may be the start of 12. It is then only selected, and Enter sends it.
function choose(key) {
  const question = document.activeElement.closest("fieldset") ?? questions()[0];
  const buttons = [...(question ?? document).querySelectorAll("[data-key]")];
  const starting = (text) => buttons.filter((button) => button.dataset.key.startsWith(text));
  const open = (question ?? find("#answer")).querySelector("[data-kind=text]");
  // A minus waits as long as it takes, or a pause would turn -2 into 2.
  const goesOn = typed === "-" || open || performance.now() - typedAt < 1500;
  if (open && !starting(typed + key).length) return typeInto(open, key);
  if (typed === "-" && !starting(typed + key).length) return void (typed = "");
  typed = goesOn && starting(typed + key).length ? typed + key : key;
  typedAt = performance.now();
  const exact = buttons.find((button) => button.dataset.key === typed);
  exact?.focus();
  if (starting(typed).length !== 1 || !exact || open) return;
  exact.click();
  if (exact.type === "radio") goOn(question);
}

// Where a class can be typed, what is no button's number is the start of its name.
function typeInto(field, key) {
  field.focus();
  field.value += typed + key;
  typed = "";
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

// Whether every picture is on the screen, and no sound has failed. If not, the page says so.
function isShown() {
  const pictures = [...document.querySelectorAll("#item img")];
  const failed = pictures.some((one) => one.complete && !one.naturalWidth) || [...document.querySelectorAll("audio")].some((one) => one.error);
  const loading = pictures.some((one) => !one.complete);
  const notice = find("#unseen");
  notice.hidden = !(failed || loading);
  notice.textContent = failed ? "This item’s file cannot be shown. Please report it as broken, below." : "The picture is still loading.";
  if (failed) find("#flag")?.setAttribute("open", "");
  return notice.hidden;
}

// To the next of several questions, or else to Send.
function goOn(question) {
  const next = questions()[questions().indexOf(question) + 1];
  typed = "";
  (next?.querySelector("[data-kind][required]") ?? next ?? find(".several > button")).focus();
}

// Of several sounds, the one that is under way, or else the first that has not been heard to its end.
function nextSound() {
  const sounds = [...document.querySelectorAll("audio")];
  return sounds.find((one) => !one.paused) ?? sounds.find((one) => !one.ended) ?? sounds[0];
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (busy() || !(["skip", "flag"].includes(event.submitter?.name) || isShown())) return;
  tick();
  const fields = { ...Object.fromEntries(new FormData(event.target)), ticked: event.target.matches(".ticks") ? ticked() : [] };
  if (event.submitter?.name) fields[event.submitter.name] = event.submitter.value;
  event.submitter?.classList.add("chosen");
  send({ ...fields, seconds: (elapsed / 1000).toFixed(3) });
});

document.addEventListener("click", (event) => {
  if (event.detail && event.target.closest("button, [role=option]") && !busy()) tappedAt = performance.now();
  if (event.detail > 1 && event.target.closest("button")) event.preventDefault();
});

// A class from a search box is sent as a button's would be. This comes after the click on it has been timed.
document.addEventListener("chosen", (event) => {
  const question = event.target.closest("fieldset");
  if (question) goOn(question);
  else setTimeout(() => event.target.form.requestSubmit());
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.repeat && event.key === "Enter") return event.preventDefault();
  if (event.key === "Enter" && event.target.matches("#item, body")) return find(".ticks .primary")?.click();
  const question = event.target.closest(".several fieldset");
  if (question && event.key === "Enter" && !busy()) {
    if (event.target.type === "radio") event.target.checked = true;
    if (question === questions().at(-1)) return event.preventDefault(), find(".several").requestSubmit();
    return event.preventDefault(), goOn(question);
  }
  const field = event.target.dataset?.kind;
  // The arrows answer a pair, unless they are moving through a sound.
  const arrows = find(".paired") && !event.target.closest("audio") ? { ArrowLeft: "1", ArrowRight: "3" } : {};
  const key = arrows[event.key] ?? event.key.toLowerCase();
  const open = (question ?? find("#answer"))?.querySelector("[data-kind=text]");
  if (field && !(field === "digits" && key === "p" && !event.target.value && find("audio"))) return;
  if (open && event.key.length === 1 && !/^[-\d ]$/.test(key)) return event.preventDefault(), typeInto(open, event.key);
  if (!/^[-\dsp]$/.test(key)) return;
  event.preventDefault();
  if (event.repeat || busy()) return;
  const audio = event.target.closest("audio") ?? nextSound();
  if (key === "s") find("[name=skip]")?.focus(); // Enter then skips, so that no typed word can.
  else if (key === "p") audio?.[audio.paused ? "play" : "pause"]();
  else choose(key);
});

for (const name of ["load", "error"]) {
  document.addEventListener(name, (event) => event.target.closest?.("#item") && isShown(), true);
}
document.addEventListener("input", tick);
document.addEventListener("visibilitychange", tick);
addEventListener("pagehide", tick);

document.documentElement.classList.add("scripted");
begin();
if (kept("unsent")) send(kept("unsent"));
