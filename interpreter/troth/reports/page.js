// The page is whole without this. It opens what a link points at, and adds the arrow keys.
function reveal() {
  const target = document.getElementById(location.hash.slice(1));
  const holder = target?.closest("details");
  if (!holder) return;
  holder.open = true;
  holder.querySelector("summary").focus({ preventScroll: true });
  target.scrollIntoView({ block: "center" });
}
addEventListener("hashchange", reveal);
addEventListener("load", reveal);

addEventListener("keydown", event => {
  const direction = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  const next = direction && event.target.matches("summary") && event.target.parentElement[direction]?.querySelector("summary");
  if (!next) return;
  event.preventDefault();
  next.focus();
});

// A form of the class `filters` hides the rows below it that lack its words or its tag.
for (const scope of document.querySelectorAll("[data-filtered]")) {
  const form = scope.querySelector(".filters"), rows = [...scope.querySelectorAll("[data-tags]")];
  const [search, choice, count] = ["input", "select", "output"].map(name => form.querySelector(name));
  let texts;
  form.hidden = false;
  form.addEventListener("submit", event => event.preventDefault());
  form.addEventListener("input", () => {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    texts ??= rows.map(row => row.textContent.toLowerCase());
    rows.forEach((row, at) => {
      const tagged = !choice.value || row.dataset.tags.split(" ").includes(choice.value);
      row.hidden = !(tagged && words.every(word => texts[at].includes(word)));
    });
    for (const group of scope.querySelectorAll("[data-group]")) group.hidden = !group.querySelector("[data-tags]:not([hidden])");
    count.value = words.length || choice.value ? `${rows.filter(row => !row.hidden).length} of ${rows.length}` : "";
  });
}
