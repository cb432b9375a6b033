// After `[[`, the editor offers pages. After `[[Title#`, it offers that page's headings.

import { isEditor, make, type } from "./shared.js";

const PAUSE_MS = 120;
const MIRRORED = ["font", "padding", "tabSize", "overflowWrap", "whiteSpace"];

let timer;

const list = () => document.querySelector("#completions");

// Returns what stands between an open `[[` and the caret, or undefined.
function typedLink(area) {
  if (area.selectionStart !== area.selectionEnd) return undefined;
  return area.value.slice(0, area.selectionStart).slice(-202).match(/\[\[([^[\]|`\n]*)$/)?.[1];
}

function close(area) {
  clearTimeout(timer);
  list().hidden = true;
  // htmx would copy it to the next page's list, which the Content-Security-Policy refuses.
  list().removeAttribute("style");
  area.removeAttribute("aria-activedescendant");
}

function highlight(area, option) {
  for (const each of list().children) each.ariaSelected = each === option;
  area.setAttribute("aria-activedescendant", option.id);
  option.scrollIntoView({ block: "nearest" });
}

// A textarea does not tell where its text is drawn, so a copy is laid out and measured.
function placeUnder(area, position) {
  const mirror = make("div", { className: "mirror", textContent: area.value.slice(0, position) });
  const style = getComputedStyle(area);
  for (const name of MIRRORED) mirror.style[name] = style[name];
  mirror.style.width = `${area.clientWidth}px`;
  const mark = mirror.appendChild(make("span", { textContent: "[" }));
  area.after(mirror);
  const top = area.offsetTop + mark.offsetTop - area.scrollTop;
  const isCramped = area.parentElement.getBoundingClientRect().top + top + list().offsetHeight + 24 > innerHeight;
  list().style.top = `${isCramped ? top - list().offsetHeight - 4 : top + mark.offsetHeight + 4}px`;
  list().style.left = `${Math.max(0, Math.min(mark.offsetLeft, area.clientWidth - list().offsetWidth))}px`;
  mirror.remove();
}

async function offer(area, typed) {
  const { completions, page } = area.form.dataset;
  const query = new URLSearchParams({ q: typed, near: page || area.form.elements.parent.value });
  const response = await fetch(`${completions}?${query}`, { headers: { "HX-Request": "true" } }).catch(() => null);
  const options = response?.ok && !response.headers.has("HX-Refresh") ? await response.text() : "";
  if (typed !== typedLink(area) || document.activeElement !== area) return;
  list().innerHTML = options;
  if (!list().children.length) return close(area);
  list().hidden = false;
  placeUnder(area, area.selectionStart - typed.length - 2);
  highlight(area, list().firstElementChild);
}

function accept(area, option) {
  const [caret, typed] = [area.selectionStart, typedLink(area)];
  // In a link that is already closed, the rest of its target is replaced too.
  const [, rest = "", ending] = area.value.slice(caret).match(/^([^[\]|\n]*)(\]\]|\|)/) ?? [];
  const isClosed = ending === "]]" || (ending && /^[^[\]\n]*\]\]/.test(area.value.slice(caret)));
  const end = isClosed ? caret + rest.length + ending.length : caret;
  type(area, option.dataset.link + (isClosed ? ending : "]]"), caret - typed.length, end);
  close(area);
}

document.addEventListener("input", ({ target: area }) => {
  if (!isEditor(area)) return;
  const typed = typedLink(area);
  clearTimeout(timer);
  if (typed === undefined) close(area);
  else timer = setTimeout(() => offer(area, typed), PAUSE_MS);
});

// Capturing, so that the editor's own keys come second.
addEventListener("keydown", (event) => {
  const area = event.target;
  if (!isEditor(area) || list().hidden || event.isComposing) return;
  if (typedLink(area) === undefined || ["ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key)) return close(area);
  const chosen = list().querySelector("[aria-selected=true]");
  const action = {
    ArrowDown: () => highlight(area, chosen.nextElementSibling ?? list().firstElementChild),
    ArrowUp: () => highlight(area, chosen.previousElementSibling ?? list().lastElementChild),
    Enter: () => accept(area, chosen),
    Tab: () => accept(area, chosen),
    Escape: () => close(area),
  }[event.key];
  if (!action) return;
  event.preventDefault();
  event.stopPropagation();
  action();
}, true);

document.addEventListener("mousedown", (event) => {
  const area = document.querySelector("#editor textarea");
  if (!area) return;
  if (!event.target.closest("#completions")) return close(area);
  event.preventDefault(); // The caret stays in the text.
  const option = event.target.closest("[role=option]");
  if (option && typedLink(area) !== undefined) accept(area, option);
});

document.addEventListener("focusout", ({ target }) => isEditor(target) && list() && close(target));
