// Panning and zooming the graph's drawing, by moving its viewBox.

const DRAG_PIXELS = 4;
let drag = null;

function zoom(svg, factor, at) {
  const box = svg.viewBox.baseVal;
  if (box.width * factor < 150 || box.width * factor > 20000) return;
  const { x, y } = at ?? { x: box.x + box.width / 2, y: box.y + box.height / 2 };
  box.x = x - (x - box.x) * factor;
  box.y = y - (y - box.y) * factor;
  box.width *= factor;
  box.height *= factor;
}

const pointIn = (svg, event) =>
  new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());

document.addEventListener("pointerdown", (event) => {
  const svg = event.target.closest("[data-pannable]");
  drag = svg && { svg, held: pointIn(svg, event), x: event.clientX, y: event.clientY, moved: false };
});

document.addEventListener("pointermove", (event) => {
  if (!drag || !event.buttons) return;
  drag.moved ||= Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > DRAG_PIXELS;
  if (!drag.moved) return;
  const point = pointIn(drag.svg, event);
  drag.svg.viewBox.baseVal.x += drag.held.x - point.x;
  drag.svg.viewBox.baseVal.y += drag.held.y - point.y;
});

document.addEventListener("dragstart", (event) => drag && event.preventDefault());

document.addEventListener("click", (event) => {
  // Letting go of a node after a drag is no click on it.
  if (drag?.moved) event.preventDefault();
  drag = null;
  const button = event.target.closest("[data-zoom]");
  if (button) zoom(document.querySelector("[data-pannable]"), Number(button.dataset.zoom));
});

document.addEventListener(
  "wheel",
  (event) => {
    const svg = event.target.closest("[data-pannable]");
    // A pinch on a touchpad arrives with Ctrl too. The plain wheel still scrolls the page.
    if (!svg || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    zoom(svg, Math.exp(Math.max(-0.3, Math.min(0.3, event.deltaY / 100))), pointIn(svg, event));
  },
  { passive: false },
);
