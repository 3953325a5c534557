// The page is whole without this. It adds search, folding and the arrow keys, and opens what a link points at.

// A form of the class `filters` hides the rows below it that lack its words or its tag.
// A row's id extends that of the row that it is under: `call-2.1` folds away with `call-2`.
function filterable(scope) {
  const form = scope.querySelector(".filters"), rows = [...scope.querySelectorAll("[data-tags]")];
  const [search, choice, count, foldAll] = ["input", "select", "output", "button"].map(name => form.querySelector(name));
  const more = scope.querySelector(".more"), folds = [...scope.querySelectorAll(".fold")];
  const pageSize = Number(scope.dataset.page ?? Infinity), folded = new Set();
  const parentOf = id => id.slice(0, Math.max(id.lastIndexOf("."), 0));
  const isFoldedAway = id => id !== "" && (folded.has(parentOf(id)) || isFoldedAway(parentOf(id)));
  // A long text that several rows have stands under the first alone.
  const shared = rows.map(row => [...row.querySelectorAll("[data-same]")].map(link => document.getElementById(link.dataset.same)));
  let texts, room = pageSize, wanted = null;

  function show() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean), filtering = words.length > 0 || choice.value !== "";
    if (words.length) texts ??= rows.map(row => row.textContent.toLowerCase());
    let matches = 0;
    const found = new Map(), has = (text, word) => {
      const key = `${text.id} ${word}`;
      if (!found.has(key)) found.set(key, text.textContent.toLowerCase().includes(word));
      return found.get(key);
    };
    rows.forEach((row, at) => {
      const tagged = !choice.value || row.dataset.tags.split(" ").includes(choice.value);
      const match = filtering ? tagged && words.every(word => texts[at].includes(word) || shared[at].some(text => has(text, word))) : !isFoldedAway(row.id);
      const hidden = !(match && ++matches <= room) && row !== wanted;
      if (row.hidden !== hidden) row.hidden = hidden;
    });
    for (const group of scope.querySelectorAll("[data-group]")) {
      group.hidden = !group.querySelector("[data-tags]:not([hidden])");
      group.open ||= filtering;
    }
    for (const fold of folds) fold.setAttribute("aria-expanded", !folded.has(fold.closest("details").id));
    if (foldAll) foldAll.textContent = folded.size ? "Unfold all" : "Fold all";
    if (more) more.hidden = matches <= room;
    count.value = filtering ? `${matches.toLocaleString("en")} of ${rows.length.toLocaleString("en")}` : "";
  }
  function setFolded(row, isFolded) {
    folded[isFolded ? "add" : "delete"](row.id);
    wanted = null;
    show();
  }

  form.hidden = false;
  form.addEventListener("submit", event => event.preventDefault());
  form.addEventListener("input", () => ([room, wanted] = [pageSize, null], show()));
  // Back puts the form as it was, after this script has run and with no `input` event.
  for (const type of ["pageshow", "popstate"]) addEventListener(type, () => setTimeout(show));
  more?.addEventListener("click", () => {
    const before = new Set(rows.filter(row => !row.hidden));
    room += 5 * pageSize;
    show();
    rows.find(row => !row.hidden && !before.has(row))?.querySelector("summary").focus();
  });
  foldAll?.addEventListener("click", () => {
    if (folded.size) folded.clear();
    else for (const fold of folds) folded.add(fold.closest("details").id);
    show();
  });
  for (const fold of folds) {
    const row = fold.closest("details");
    fold.addEventListener("click", event => (event.preventDefault(), setFolded(row, !folded.has(row.id))));
    fold.closest("summary").addEventListener("keydown", ({ key }) => {
      if (key === "ArrowLeft" || key === "ArrowRight") setFolded(row, key === "ArrowLeft");
    });
    if (rows.length > 200) folded.add(row.id);
  }
  // What went wrong, and what a link points at, is never folded away.
  const unfoldTo = row => { for (let id = parentOf(row.id); id; id = parentOf(id)) folded.delete(id); };
  scope.querySelectorAll(".culprit").forEach(unfoldTo);
  scope.addEventListener("reveal", ({ target }) => (unfoldTo(wanted = target), show()));
  show();
}
document.querySelectorAll("[data-filtered]").forEach(filterable);

// A box that scrolls says so, since many browsers hide the scroll bar.
function markClipped(scope) {
  const boxes = [...scope.querySelectorAll("pre:not(.whole, .clipped)")];
  for (const box of boxes.filter(one => one.checkVisibility() && one.scrollHeight > one.clientHeight + 2)) {
    const button = Object.assign(document.createElement("button"), { className: "unclip" });
    button.textContent = `Show all ${box.textContent.length.toLocaleString("en")} characters`;
    button.addEventListener("click", () => (box.className += " whole", button.remove(), box.focus({ preventScroll: true })));
    box.classList.add("clipped");
    box.after(button);
  }
}
addEventListener("toggle", ({ target }) => target.open && markClipped(target), true);
document.querySelectorAll("#result").forEach(markClipped);

function markWide() {
  for (const card of document.querySelectorAll(".card:has(> table)")) {
    const hint = card.previousElementSibling.matches(".sideways") ? card.previousElementSibling
      : Object.assign(document.createElement("p"), { className: "quiet sideways", textContent: "This table scrolls sideways →" });
    card.before(hint);
    hint.hidden = card.scrollWidth <= card.clientWidth;
  }
}
addEventListener("resize", markWide);
markWide();

function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  const holder = target?.closest("details");
  if (!holder) return;
  holder.dispatchEvent(new Event("reveal", { bubbles: true }));
  holder.open = true;
  holder.querySelector("summary").focus({ preventScroll: true });
  target.scrollIntoView({ block: "center" });
}
addEventListener("hashchange", reveal);
addEventListener("load", reveal);

addEventListener("keydown", event => {
  const direction = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  if (!direction || !event.target.matches("summary")) return;
  let next = event.target.parentElement[direction];
  while (next?.hidden) next = next[direction];
  if (!next?.matches("details")) return;
  event.preventDefault();
  next.querySelector("summary").focus();
});
