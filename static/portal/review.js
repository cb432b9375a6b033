// The review inbox's keys. Each presses a button that is on the page, so nothing depends on them.

const inbox = () => document.querySelector("[data-inbox]");
const cases = () => [...document.querySelectorAll(".case")];
const currentCase = () => document.activeElement?.closest(".case");

// A decision replaces the page, so this remembers which claims to look for in the next one.
let resume = null;
let isWaiting = false;

function focusCase(element) {
  element.focus({ preventScroll: true });
  element.scrollIntoView({ block: element.offsetHeight > innerHeight ? "start" : "nearest" });
}

function move(step) {
  const all = cases();
  const next = currentCase() ? all[all.indexOf(currentCase()) + step] : all[0];
  if (next) focusCase(next);
}

// A key never decides a claim that was not marked when it was pressed.
function chooseFirst() {
  move(1);
  if (!currentCase()) return;
  const textContent = "Nothing is decided yet. The next key acts on the marked claim.";
  document.querySelector(".toasts").replaceChildren(Object.assign(document.createElement("p"), { className: "toast", textContent }));
}

function rememberPlace(element) {
  const ids = cases().map((each) => each.dataset.claim);
  const from = element.closest(".case");
  const index = Math.max(0, cases().indexOf(from ?? currentCase()));
  // The claim itself comes first: it is still there if the decision was refused.
  resume = {
    ids: [element.dataset.undoes, ...ids.slice(index), ...ids.slice(0, index).reverse()],
    claim: from?.dataset.claim,
    reason: from?.querySelector("[name=reason]").value,
  };
}

function resumePlace() {
  const byId = new Map(cases().map((each) => [each.dataset.claim, each]));
  const refused = byId.get(resume.claim);
  if (refused) refused.querySelector("[name=reason]").value = resume.reason;
  focusCase(byId.get(resume.ids.find((id) => byId.has(id))) ?? cases()[0] ?? inbox());
  resume = null;
}

function askForReason(button) {
  const reason = button.form.elements.reason;
  reason.placeholder = "Why? Enter withdraws, Esc cancels";
  reason.dataset.withdrawing = "";
  reason.focus();
}

function steerReason(event) {
  if (event.key === "Escape") {
    focusCase(currentCase() ?? cases()[0]);
  } else if (event.key === "Enter" && "withdrawing" in event.target.dataset) {
    event.preventDefault();
    if (!isWaiting) event.target.form.querySelector("[data-key=w]").click();
  }
}

function press(key) {
  const selection = document.querySelector("[form=bulk]:checked")?.form;
  const find = (scope) => scope?.querySelector(`[data-key=${key}]`);
  const button = key === "u" ? find(document) : find(selection) ?? find(currentCase());
  if (button && key === "w") askForReason(button);
  else button?.click();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.isComposing || event.altKey || document.querySelector("dialog[open]")) return;
  if (event.ctrlKey || event.metaKey) {
    if (key === "Enter") target.closest("[data-correction]")?.querySelector("button").click();
    return;
  }
  if (key === "Escape" && target.closest("[data-correction]") && target.value === target.defaultValue) {
    target.form?.querySelector("a.button").click();
  }
  if (!inbox()) return;
  if (target.matches(".decide [name=reason]")) return steerReason(event);
  if (target.matches("input:not([type=checkbox]), textarea, select") || !/^[jkabcdewxu]$/.test(key)) return;
  event.preventDefault();
  if (key === "j" || key === "k") return move(key === "j" ? 1 : -1);
  // A key that is held down must not decide claims that nobody has read.
  if (event.repeat || isWaiting) return;
  if (key === "x") currentCase()?.querySelector("[form=bulk]").click();
  else if (key !== "u" && !currentCase()) chooseFirst();
  else press(key);
});

document.addEventListener("focusout", ({ target }) => {
  if (!target.matches("[data-withdrawing]")) return;
  delete target.dataset.withdrawing;
  target.placeholder = "Reason";
});

document.addEventListener("htmx:beforeRequest", ({ detail: { elt, xhr } }) => {
  if (inbox() && elt.matches(".decide, [data-undoes], [data-key=c]")) {
    rememberPlace(elt);
    isWaiting = true;
    // An answer ends the wait once its page has settled. This is for when none comes.
    xhr.addEventListener("loadend", () => (isWaiting &&= xhr.status !== 0));
  } else if (!elt.closest("[data-correction]")) {
    resume = null;
  }
});

document.addEventListener("htmx:afterSettle", () => {
  // After htmx has scrolled the new page to its top. A timer would let a quick key get in first.
  queueMicrotask(() => {
    isWaiting = false;
    if (resume && inbox()) resumePlace();
  });
});
