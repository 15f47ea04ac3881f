const WIDTH = 1200;
const CHARACTER_WIDTH = 7.3;
const frames = [...document.querySelectorAll(".frame")].map((element) => ({
  element,
  name: element.getAttribute("data-name"),
  start: Number(element.getAttribute("data-start")),
  share: Number(element.getAttribute("data-share")),
}));

function label(name, width) {
  const room = Math.floor((width - 6) / CHARACTER_WIDTH);
  if (name.length <= room) return name;
  return room < 3 ? "" : "…" + name.slice(name.length + 1 - room);
}

function zoom(focus) {
  for (const { element, name, start, share } of frames) {
    const left = Math.max(0, (start - focus.start) / focus.share) * WIDTH;
    const width = Math.min(1, (start + share - focus.start) / focus.share) * WIDTH - left;
    element.style.display = width > 0.05 ? "" : "none";
    element.querySelector("rect").setAttribute("x", left);
    element.querySelector("rect").setAttribute("width", Math.max(0, width));
    element.querySelector("text").setAttribute("x", left + 3);
    element.querySelector("text").textContent = label(name, width);
  }
}

function search() {
  const text = prompt("Highlight frames whose name contains:");
  if (text === null) return;
  // Frames come in order, callers first, so one that starts before `end` is already counted.
  let total = 0;
  let end = 0;
  for (const { element, name, start, share } of frames) {
    const found = text !== "" && name.toLowerCase().includes(text.toLowerCase());
    element.classList.toggle("found", found);
    if (found && start + share / 2 > end) {
      total += share;
      end = start + share;
    }
  }
  document.getElementById("status").textContent = text && `${(total * 100).toFixed(1)}% of the time is in "${text}"`;
}

for (const frame of frames) frame.element.addEventListener("click", () => zoom(frame));
document.getElementById("search").addEventListener("click", search);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && frames.length) zoom(frames[0]);
  if (event.key !== "/") return;
  event.preventDefault();
  search();
});
