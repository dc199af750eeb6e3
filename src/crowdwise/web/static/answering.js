// The keys for the owner's own answers, and a draft of them that outlasts a reload.
"use strict";

const form = document.querySelector("[data-answers]");
const questions = [...(form?.querySelectorAll(".asked") ?? [])];
const inputs = [...(form?.querySelectorAll(".asked input") ?? [])];
const shelf = form?.dataset.draft && `crowdwise-audit-${form.dataset.draft}`;
let typed = "";

function goTo(question, scroll = true) {
  typed = "";
  const field = question?.querySelector("[data-key]") ? null : question?.querySelector("input");
  (field ?? question ?? form.querySelector("button")).focus({ preventScroll: true });
  if (scroll) for (const part of [question?.closest(".task"), document.activeElement]) part?.scrollIntoView({ block: "nearest" });
}

const goOn = (question) => goTo(questions[questions.indexOf(question) + 1]);

// With the keys 1 to 12, a 1 may be the start of 12. It is then only chosen, and Enter goes on.
function choose(question, key) {
  const starting = (text) => [...question.querySelectorAll("[data-key]")].filter((one) => one.dataset.key.startsWith(text));
  typed = starting(typed + key).length || typed === "-" ? typed + key : key;
  const fitting = starting(typed);
  const exact = fitting.find((one) => one.dataset.key === typed);
  exact?.click();
  if (!fitting.length || (exact && fitting.length === 1)) typed = "";
  if (exact?.type === "radio" && fitting.length === 1) goOn(question);
}

form?.addEventListener("keydown", (event) => {
  const question = event.target.closest(".asked");
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.repeat && event.key === "Enter") return event.preventDefault();
  if (question && event.key === "Enter") return event.preventDefault(), goOn(question);
  if (!question || event.target.type === "text" || !/^[-\d]$/.test(event.key)) return;
  event.preventDefault();
  if (!event.repeat) choose(question, event.key);
});

form?.addEventListener("chosen", (event) => goOn(event.target.closest(".asked")));
form?.addEventListener("focusout", () => (typed = ""));

form?.addEventListener("input", (event) => {
  // A typed class and a chosen one exclude each other.
  for (const other of event.target.closest(".asked").querySelectorAll("input")) {
    if (other.type === "radio" && event.target.type === "text") other.checked = false;
    if (other.type === "text" && event.target.type === "radio") other.value = "";
  }
  try {
    if (shelf) localStorage.setItem(shelf, new URLSearchParams(new FormData(form)));
  } catch {} // Storage can be switched off.
});

try {
  const draft = new URLSearchParams((shelf && localStorage.getItem(shelf)) || "");
  for (const input of document.getElementById("problem") ? [] : inputs) {
    if (["text", "hidden"].includes(input.type)) input.value ||= draft.get(input.name) ?? "";
    else input.checked ||= draft.getAll(input.name).includes(input.value);
  }
} catch {}

const isEmpty = (question) => ![...question.querySelectorAll("input")].some((one) => (one.type === "text" ? one.value : one.checked));
if (form) goTo(questions.find(isEmpty) ?? questions[0], false);
