// The search box for many classes. Choosing one fills in its fields, and sends the event `chosen` to the page.
"use strict";

{
  const MOST_SHOWN = 100;
  const lists = new Map(); // By address: an edition, and the promise of its names.
  const fold = (text) => text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toUpperCase().trim();
  const parts = (box) => ({
    field: box.querySelector("[role=combobox]"),
    position: box.querySelector("[type=hidden]"),
    list: box.querySelector("[role=listbox]"),
    status: box.querySelector("[role=status]"),
  });
  const boxOf = (event) => (event.target.matches?.("[role=combobox]") ? event.target.closest(".search") : null);
  const active = (box) => box.querySelector("[aria-selected=true]");

  // The tab's storage spares the pages that load anew for each item. It can be switched off.
  async function load(source, edition) {
    try {
      const kept = JSON.parse(sessionStorage.getItem(`crowdwise-classes-${edition}`));
      if (kept) return kept;
    } catch {}
    const reply = await fetch(source, { signal: AbortSignal.timeout?.(15000) });
    if (!reply.ok) throw new Error(reply.statusText);
    const names = await reply.json();
    try {
      sessionStorage.setItem(`crowdwise-classes-${edition}`, JSON.stringify(names));
    } catch {}
    return names;
  }

  // Null if the list cannot be had, and then the next call tries again.
  function classesOf(box) {
    const { source, edition } = box.dataset;
    if (lists.get(source)?.edition !== edition) {
      const described = (names) => names.map((name, place) => ({ name, place, folded: fold(name) }));
      lists.set(source, { edition, classes: load(source, edition).then(described, () => (lists.delete(source), null)) });
    }
    return lists.get(source).classes;
  }

  // Every word must be in the name. Whole names come first, then whole words, then their beginnings.
  function matching(classes, text) {
    const sought = fold(text);
    if (!sought) return classes;
    const words = sought.split(/\s+/);
    const spaced = (phrase) => ` ${phrase.replace(/[^\p{L}\p{M}\p{N}]+/gu, " ").trim()} `;
    const phrase = spaced(sought);
    const rank = ({ name, folded }) => {
      const own = spaced(folded);
      const tests = [name === text, folded === sought, own.includes(phrase), folded.startsWith(sought), own.includes(phrase.trimEnd()), true];
      return tests.indexOf(true);
    };
    const found = classes.filter(({ folded }) => words.every((word) => folded.includes(word)));
    return found.map((one) => ({ ...one, rank: rank(one) })).sort((a, b) => a.rank - b.rank || a.name.length - b.name.length);
  }

  function mark(box, option) {
    active(box)?.setAttribute("aria-selected", "false");
    option?.setAttribute("aria-selected", "true");
    option?.scrollIntoView({ block: "nearest" });
    if (option) parts(box).field.setAttribute("aria-activedescendant", option.id);
    else parts(box).field.removeAttribute("aria-activedescendant");
  }

  function offer(box, options, words = "") {
    const { field, list, status } = parts(box);
    list.replaceChildren(
      ...options.map(({ name, place, words = name }, k) => {
        const option = Object.assign(document.createElement("li"), { id: `${list.id}-${k}`, dir: "auto", textContent: words });
        option.setAttribute("role", "option");
        option.setAttribute("aria-selected", "false");
        Object.assign(option.dataset, { name, place });
        return option;
      }),
    );
    [list.hidden, list.scrollTop, status.textContent] = [!options.length, 0, words];
    field.setAttribute("aria-expanded", options.length > 0);
    mark(box, null);
  }

  async function search(box) {
    const classes = await classesOf(box);
    const { field, list } = parts(box);
    if (document.activeElement !== field) return;
    if (!classes) return offer(box, [], "The list of classes did not come. Type on, or press Enter, to try again.");
    const text = field.value.trim();
    const found = matching(classes, text);
    const options = found.slice(0, MOST_SHOWN);
    if ("open" in box.dataset && text && found[0]?.name.trim().toUpperCase() !== text.toUpperCase()) {
      options.push({ name: text, place: "", words: `Add “${text}” as a new class` });
    }
    const count = `${found.length.toLocaleString("en")} ${found.length === 1 ? "class" : "classes"}`;
    offer(box, options, !found.length ? "No class has that in its name." : found[MOST_SHOWN] ? `The first ${MOST_SHOWN} of ${count}. Type more of the name.` : count);
    list.parentElement.scrollIntoView({ block: "nearest" });
    if (text) mark(box, list.firstChild);
  }

  function choose(box, option) {
    const { field, position } = parts(box);
    [field.value, position.value] = [option.dataset.name, option.dataset.place];
    offer(box, []);
    for (const name of ["input", "chosen"]) position.dispatchEvent(new Event(name, { bubbles: true }));
  }

  async function move(box, step) {
    const { list } = parts(box);
    if (list.hidden) await search(box);
    else if (active(box)) return mark(box, active(box)[step > 0 ? "nextSibling" : "previousSibling"] ?? list[step > 0 ? "firstChild" : "lastChild"]);
    if (!active(box)) mark(box, list[step > 0 ? "firstChild" : "lastChild"]);
  }

  // These run before the page's own listeners.
  const on = (name, listener) => document.addEventListener(name, listener, true);

  on("keydown", (event) => {
    const box = boxOf(event);
    if (!box || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
    const { field, position } = parts(box);
    if (event.key === "ArrowDown" || event.key === "ArrowUp") move(box, event.key === "ArrowDown" ? 1 : -1);
    else if (event.key === "Escape") offer(box, []);
    else if (event.key !== "Enter" || event.repeat) return;
    else if (active(box)) choose(box, active(box));
    else if (field.value.trim() && !position.value) search(box); // Nothing is chosen unseen.
    else return;
    event.preventDefault();
    event.stopPropagation();
  });

  on("input", (event) => {
    const box = boxOf(event);
    if (!box) return;
    parts(box).position.value = "";
    mark(box, null);
    search(box);
  });

  on("click", (event) => {
    const option = event.target.closest(".search [role=option]");
    if (option) choose(option.closest(".search"), option);
    else if (boxOf(event)) search(boxOf(event));
  });

  on("mousedown", (event) => event.target.closest(".matches") && event.preventDefault()); // The field keeps the focus.
  on("focusin", (event) => boxOf(event) && classesOf(boxOf(event)));
  on("focusout", (event) => boxOf(event) && offer(boxOf(event), []));
  document.querySelectorAll(".search").forEach(classesOf);
}
