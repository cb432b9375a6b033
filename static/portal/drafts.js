// What is typed in a form with `data-draft` stays in the tab until it is saved or cancelled.

const form = () => document.querySelector("form[data-draft]");
const keyOf = (element) => `draft ${element.dataset.draft} ${element.getAttribute("action")}`;

function keep(element) {
  // Hidden fields too: a draft must stay tied to the revision that it began from.
  const fields = [...new FormData(element)].filter(([name]) => name !== "csrfmiddlewaretoken");
  sessionStorage.setItem(keyOf(element), JSON.stringify(fields));
}

function resume(element) {
  if ("refused" in element.dataset) return keep(element);
  const kept = sessionStorage.getItem(keyOf(element));
  if (!kept) return;
  for (const [name, value] of JSON.parse(kept)) {
    if (element.elements[name]) element.elements[name].value = value;
  }
  element.querySelector("[data-resumed]").hidden = false;
  element.querySelector("textarea").dispatchEvent(new Event("input"));
}

document.addEventListener("input", ({ target }) => {
  if (target.form?.matches("[data-draft]")) keep(target.form);
});

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-discards]")) sessionStorage.removeItem(keyOf(form()));
});

document.addEventListener("htmx:beforeSwap", ({ detail: { requestConfig, xhr } }) => {
  const sent = requestConfig?.elt;
  if (sent?.matches("[data-draft]") && xhr.status === 200) sessionStorage.removeItem(keyOf(sent));
});

document.addEventListener("htmx:load", ({ target }) => {
  if (target.contains(form())) resume(form());
});
