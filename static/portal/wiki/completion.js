// After `[[`, the editor offers pages. After `[[Title#`, it offers that page's headings.
// After `@`, a comment offers people.

import { isEditor, make, type } from "./shared.js";

const PAUSE_MS = 120;
const MIRRORED = ["font", "padding", "tabSize", "overflowWrap", "whiteSpace"];

let timer;

const LINKS = { opening: "[[", pattern: /\[\[([^[\]|`\n]*)$/, write: writeLink };
const MENTIONS = { opening: "@", pattern: /(?<![\p{L}\p{N}_.@+/`-])@([\p{L}\p{N}_.@+-]{0,150})$/u, write: writeMention };

const completes = (element) => element.matches("form[data-completions] textarea");
const kindOf = (area) => (isEditor(area) ? LINKS : MENTIONS);
const listOf = (area) => area.form.querySelector("[role=listbox]");

// Returns what stands between an opening and the caret, or undefined.
function typedIn(area) {
  if (area.selectionStart !== area.selectionEnd) return undefined;
  return area.value.slice(0, area.selectionStart).slice(-202).match(kindOf(area).pattern)?.[1];
}

function close(area) {
  clearTimeout(timer);
  listOf(area).hidden = true;
  // htmx would copy it to the next page's list, which the Content-Security-Policy refuses.
  listOf(area).removeAttribute("style");
  area.removeAttribute("aria-activedescendant");
}

function highlight(area, option) {
  for (const each of listOf(area).children) each.ariaSelected = each === option;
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
  const isCramped = area.parentElement.getBoundingClientRect().top + top + listOf(area).offsetHeight + 24 > innerHeight;
  listOf(area).style.top = `${isCramped ? top - listOf(area).offsetHeight - 4 : top + mark.offsetHeight + 4}px`;
  listOf(area).style.left = `${Math.max(0, Math.min(mark.offsetLeft, area.clientWidth - listOf(area).offsetWidth))}px`;
  mirror.remove();
}

async function offer(area, typed) {
  const { completions, page } = area.form.dataset;
  const query = new URLSearchParams({ q: typed, near: page || (area.form.elements.parent?.value ?? "") });
  const response = await fetch(`${completions}?${query}`, { headers: { "HX-Request": "true" } }).catch(() => null);
  const options = response?.ok && !response.headers.has("HX-Refresh") ? await response.text() : "";
  if (typed !== typedIn(area) || document.activeElement !== area) return;
  listOf(area).innerHTML = options;
  if (!listOf(area).children.length) return close(area);
  listOf(area).hidden = false;
  placeUnder(area, area.selectionStart - typed.length - kindOf(area).opening.length);
  highlight(area, listOf(area).firstElementChild);
}

function accept(area, option) {
  kindOf(area).write(area, option, area.selectionStart, typedIn(area));
  close(area);
}

function writeMention(area, option, caret, typed) {
  const [rest] = area.value.slice(caret).match(/^[\p{L}\p{N}_]* ?/u);
  type(area, `${option.dataset.name} `, caret - typed.length, caret + rest.length);
}

function writeLink(area, option, caret, typed) {
  // In a link that is already closed, the rest of its target is replaced too.
  const [, rest = "", ending] = area.value.slice(caret).match(/^([^[\]|\n]*)(\]\]|\|)/) ?? [];
  const isClosed = ending === "]]" || (ending && /^[^[\]\n]*\]\]/.test(area.value.slice(caret)));
  const end = isClosed ? caret + rest.length + ending.length : caret;
  type(area, option.dataset.link + (isClosed ? ending : "]]"), caret - typed.length, end);
}

document.addEventListener("input", ({ target: area }) => {
  if (!completes(area)) return;
  const typed = typedIn(area);
  clearTimeout(timer);
  if (typed === undefined) close(area);
  else timer = setTimeout(() => offer(area, typed), PAUSE_MS);
});

// Capturing, so that the editor's own keys come second.
addEventListener("keydown", (event) => {
  const area = event.target;
  if (!completes(area) || listOf(area).hidden || event.isComposing) return;
  if (typedIn(area) === undefined || ["ArrowLeft", "ArrowRight", "Home", "End"].includes(event.key)) return close(area);
  const chosen = listOf(area).querySelector("[aria-selected=true]");
  const action = {
    ArrowDown: () => highlight(area, chosen.nextElementSibling ?? listOf(area).firstElementChild),
    ArrowUp: () => highlight(area, chosen.previousElementSibling ?? listOf(area).lastElementChild),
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
  const area = document.activeElement;
  if (!completes(area)) return;
  if (!event.target.closest("[role=listbox]")) return close(area);
  event.preventDefault(); // The caret stays in the text.
  const option = event.target.closest("[role=option]");
  if (option && typedIn(area) !== undefined) accept(area, option);
});

document.addEventListener("focusout", ({ target }) => completes(target) && close(target));
