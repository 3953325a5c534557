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
