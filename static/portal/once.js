// A double click sends a form once. htmx sees to the forms that it sends itself.

const DOUBLE_CLICK_MS = 2000;
const sentAt = new WeakMap();

addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method !== "post") return;
  if (event.timeStamp - sentAt.get(event.target) < DOUBLE_CLICK_MS) return event.preventDefault();
  sentAt.set(event.target, event.timeStamp);
});
