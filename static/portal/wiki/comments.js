// A page's comments. What is typed in any of their forms stays in the browser until it is sent.

import { complain } from "./shared.js";

const section = () => document.querySelector("#comments");
// drafts.js clears away the old entries that begin with "draft ".
const prefix = () => `draft comment ${section().dataset.draftsOf} `;
const isComposer = (element) => element?.matches(".composer");

function keep(form) {
  const { value: text, defaultValue } = form.elements.text;
  if (text === defaultValue) localStorage.removeItem(prefix() + form.id);
  else localStorage.setItem(prefix() + form.id, JSON.stringify({ text, at: Date.now() }));
}

function resume() {
  const drafts = Object.keys(localStorage).filter((key) => key.startsWith(prefix()));
  const orphans = [];
  for (const key of drafts) {
    const form = document.getElementById(key.slice(prefix().length));
    const { text } = JSON.parse(localStorage.getItem(key));
    if (form) [form.hidden, form.elements.text.value] = [false, text];
    else orphans.push({ key, text });
  }
  // Its thread was resolved or deleted meanwhile, so it becomes the draft of a new comment.
  for (const { key, text } of orphans) {
    const form = document.querySelector("#add-new");
    form.elements.text.value = [form.elements.text.value, text].filter(Boolean).join("\n\n");
    keep(form);
    localStorage.removeItem(key);
  }
}

document.addEventListener("input", ({ target }) => isComposer(target.form) && keep(target.form));

document.addEventListener("click", ({ target }) => {
  const form = document.getElementById(target.closest("[data-opens]")?.dataset.opens);
  if (!form) return;
  const area = form.elements.text;
  form.hidden = false;
  area.focus();
  area.setSelectionRange(area.value.length, area.value.length);
});

document.addEventListener("reset", (event) => {
  const form = event.target;
  if (!isComposer(form)) return;
  const { value, defaultValue } = form.elements.text;
  if (value !== defaultValue && !confirm("Discard what you typed?")) return event.preventDefault();
  localStorage.removeItem(prefix() + form.id);
  form.hidden = true;
  document.querySelector(`[data-opens="${form.id}"]`).focus();
});

document.addEventListener("keydown", ({ target, key, ctrlKey, metaKey }) => {
  if (isComposer(target.form) && key === "Enter" && (ctrlKey || metaKey)) target.form.querySelector(".primary").click();
});

// What was typed while it is being sent would be in neither the comment nor the draft.
for (const name of ["htmx:beforeSend", "htmx:afterRequest"]) {
  document.addEventListener(name, ({ target }) => {
    if (isComposer(target)) target.elements.text.readOnly = name === "htmx:beforeSend";
  });
}

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.target !== section()) return;
  const [sent, { status }] = [detail.requestConfig.elt, detail.xhr];
  if (status === 200 && isComposer(sent)) localStorage.removeItem(prefix() + sent.id);
  if (status < 400 || detail.xhr.getResponseHeader("HX-Reswap")) return;
  detail.shouldSwap = false;
  complain(`Nothing was saved: the server answered ${status}. Try again.`);
});

document.addEventListener("htmx:load", ({ target }) => {
  if (!target.contains(section())) return;
  resume();
  if (target === section()) (target.querySelector("[data-changed]") ?? target.querySelector("h2")).focus();
});
