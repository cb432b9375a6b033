// What is typed in a form with `data-draft` stays in the browser until it is saved or cancelled.
// A tab has its own copy, so that two tabs keep two drafts. The shared copy outlasts the tab.

import { complain, make } from "./wiki/shared.js";

const PREFIX = "draft ";
const KEPT_MS = 30 * 24 * 3600 * 1000;
// The revision too: a draft must stay tied to the one that it began from.
const FIELDS = ["title", "text", "note", "base_revision"];

const form = () => document.querySelector("form[data-draft]");
const keyOf = (element) => `${PREFIX}${element.dataset.draft} ${element.getAttribute("action")}`;
const sharedKeys = (start = "") => Object.keys(localStorage).filter((key) => key.startsWith(PREFIX + start));
const shared = (key) => JSON.parse(localStorage.getItem(key));

function keep(element) {
  const fields = Object.fromEntries([...new FormData(element)].filter(([name]) => FIELDS.includes(name)));
  const draft = JSON.stringify({ fields, at: Date.now() });
  sessionStorage.setItem(keyOf(element), draft);
  localStorage.setItem(keyOf(element), draft);
}

function discard(element) {
  const key = keyOf(element);
  // Another tab may have written the shared copy since.
  if (localStorage.getItem(key) === sessionStorage.getItem(key)) localStorage.removeItem(key);
  sessionStorage.removeItem(key);
}

function resume(element) {
  if ("refused" in element.dataset) return keep(element);
  const key = keyOf(element);
  const kept = sessionStorage.getItem(key) ?? localStorage.getItem(key);
  const fields = kept && JSON.parse(kept).fields;
  if (!fields) return;
  sessionStorage.setItem(key, kept);
  for (const [name, value] of Object.entries(fields)) element.elements[name].value = value;
  element.querySelector("[data-resumed]").hidden = false;
  element.querySelector("textarea").dispatchEvent(new Event("input"));
}

// `data-drafts` holds the user, and the start of the addresses whose drafts are listed in it.
function listDrafts(element) {
  const notices = sharedKeys(element.dataset.drafts).map((key) => {
    const notice = make("p", { className: "notice", textContent: "You have an unsaved draft: " });
    notice.append(make("a", { href: key.split(" ")[2], textContent: shared(key).fields.title || "Untitled" }));
    return notice;
  });
  element.replaceChildren(...notices);
}

for (const key of sharedKeys()) {
  if (Date.now() - shared(key).at > KEPT_MS) localStorage.removeItem(key);
}

document.addEventListener("input", ({ target }) => {
  if (target.form?.matches("[data-draft]") && FIELDS.includes(target.name)) keep(target.form);
});

// Capturing, so that htmx does not follow the link first.
document.addEventListener("click", (event) => {
  if (!event.target.closest("[data-discards]") || !sessionStorage.getItem(keyOf(form()))) return;
  if (confirm("Discard your unsaved changes?")) return discard(form());
  event.preventDefault();
  event.stopPropagation();
}, true);

// What was typed while a save is under way would be in neither the page nor the draft.
for (const name of ["htmx:beforeSend", "htmx:afterRequest"]) {
  document.addEventListener(name, ({ target }) => {
    if (target.matches("[data-draft]")) target.elements.text.readOnly = name === "htmx:beforeSend";
  });
}

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const sent = detail.requestConfig?.elt;
  if (!sent?.matches("[data-draft]")) return;
  if (detail.xhr.status === 200) discard(sent);
  if (detail.xhr.status < 400 || detail.xhr.getResponseHeader("HX-Reswap")) return;
  detail.shouldSwap = false;
  complain(`Nothing was saved: the server answered ${detail.xhr.status}. Try again.`);
});

document.addEventListener("htmx:load", ({ target }) => {
  if (target.contains(form())) resume(form());
  target.querySelectorAll("[data-drafts]").forEach(listDrafts);
});
