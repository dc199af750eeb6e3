// Keeps the dashboard's figures fresh, without disturbing what the owner is reading or about to press.
"use strict";

const EVERY_MS = 2000;
const served = new Map([...document.querySelectorAll("[data-live]")].map((part) => [part.id, part.innerHTML]));
const source = document.querySelector("[data-source]").dataset.source;

// A reload must not send the form again: that would end the link that it has just made.
history.replaceState(null, "", source + location.hash);

function renew(part, fresh) {
  const selected = !getSelection().isCollapsed && getSelection().containsNode(part, true);
  const inUse = selected || part.matches(":has(.actions:hover, :focus-visible)");
  if (served.get(part.id) === fresh.innerHTML || inUse) return;
  served.set(part.id, fresh.innerHTML);
  const open = [...part.querySelectorAll("details")].map((panel) => panel.open);
  part.replaceChildren(...fresh.childNodes);
  part.querySelectorAll("details").forEach((panel, k) => (panel.open = open[k] ?? false));
}

async function refresh() {
  let problem = "";
  try {
    if (!document.hidden) {
      const reply = await fetch(source, { signal: AbortSignal.timeout?.(15000) });
      if (!reply.ok) throw new Error(reply.statusText);
      const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
      for (const id of served.keys()) renew(document.getElementById(id), fresh.getElementById(id));
    }
  } catch {
    problem = "These figures are not up to date: the server does not answer this link.";
  }
  document.getElementById("connection").textContent = problem;
  setTimeout(refresh, EVERY_MS);
}

document.addEventListener("click", async (event) => {
  const button = event.target.closest("button");
  if (button?.dataset.confirm && !confirm(button.dataset.confirm)) event.preventDefault();
  if (button?.hasAttribute("data-copy")) {
    const field = button.previousElementSibling;
    field.select();
    if (document.execCommand("copy")) button.textContent = "Copied";
  }
});

document.documentElement.classList.add("scripted");
setTimeout(refresh, EVERY_MS / 2);
