// Keyboard shortcuts and small conveniences. Every page works without them.
// Listeners sit on the document, because htmx replaces the body on navigation.

const find = (selector) => document.querySelector(selector);

async function copyCommand(button) {
  const code = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    // Browsers offer no clipboard over plain HTTP.
    getSelection().selectAllChildren(code);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function command(textContent, run) {
  const onclick = (event) => {
    event.preventDefault();
    find("#palette").close();
    run();
  };
  return Object.assign(document.createElement("a"), { href: "#", textContent, onclick });
}

function listCommands() {
  const typed = find("#palette input").value.trim();
  const label = (control) => control.dataset.command || (control.querySelector("span") ?? control).textContent;
  const isExact = (control) => label(control).trim().toLowerCase() === typed.toLowerCase();
  const commands = [...document.querySelectorAll(".sidebar [data-command], [data-commands] a")]
    .filter((control) => label(control).toLowerCase().includes(typed.toLowerCase()))
    .sort((one, other) => isExact(other) - isExact(one))
    .map((control) => command(label(control), () => control.click()));
  const searches = { Search: find("[data-page=search]"), "Search all Brains": find("[data-search-all]") };
  for (const [verb, search] of Object.entries(searches)) {
    if (!typed || !search) continue;
    const address = `${search.href}?q=${encodeURIComponent(typed)}`;
    commands.push(command(`${verb} for “${typed}”`, () => location.assign(address)));
  }
  commands[0]?.classList.add("chosen");
  find("#palette nav").replaceChildren(...commands);
}

function steerPalette(event) {
  const chosen = find("#palette .chosen");
  const next = { ArrowDown: chosen?.nextElementSibling, ArrowUp: chosen?.previousElementSibling }[event.key];
  if (event.key === "Enter" && event.target.matches("input")) {
    event.preventDefault();
    chosen?.click();
  }
  if (!next) return;
  event.preventDefault();
  chosen.classList.remove("chosen");
  next.classList.add("chosen");
  next.scrollIntoView({ block: "nearest" });
}

function mayBeUrl(typed) {
  const start = typed.trim().toLowerCase();
  return ["http://", "https://"].some((scheme) => scheme.startsWith(start) || start.startsWith(scheme));
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-copy]")) copyCommand(target.closest("[data-copy]"));
  if (target.closest("[data-toggle-sidebar]")) find(".sidebar").classList.toggle("open");
  if (!target.closest(".switcher")) find(".switcher")?.removeAttribute("open");
  if (target.id === "palette") target.close();
  if (target.matches("[data-select-all]")) {
    document.querySelectorAll("[form=bulk]").forEach((box) => (box.checked = target.checked));
  }
  if (target.matches(".decide button") && target.form.elements.reason) {
    target.form.elements.reason.required = target.matches("[data-needs-reason]");
  }
});

document.addEventListener("input", ({ target }) => {
  if (target.closest("#palette")) listCommands();
  if (target.name === "address") target.form.classList.toggle("has-command", !mayBeUrl(target.value));
});

document.addEventListener("keydown", (event) => {
  const palette = find("#palette");
  if (!palette) return;
  if (event.key === "k" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    find("#palette input").value = "";
    listCommands();
    palette.showModal();
  } else if (palette.open) {
    steerPalette(event);
  } else if (event.key === "Escape") {
    find(".switcher").removeAttribute("open");
  } else if (event.key === "/" && !event.target.closest("input, textarea, select")) {
    event.preventDefault();
    if (find("input[type=search]")) find("input[type=search]").select();
    else find("[data-page=search]")?.click();
  }
});

function complain(textContent) {
  find(".toasts").replaceChildren(Object.assign(document.createElement("p"), { className: "toast error", textContent }));
}

document.addEventListener("htmx:sendError", () => complain("The server did not answer. Try again."));
document.addEventListener("refused", ({ detail }) => complain(detail.message));
document.addEventListener("signedOut", () => complain("Your sign-in has ended or changed. Copy what you typed, then reload."));

// A poll that may reload the page waits while that would lose what someone is typing.
document.addEventListener("htmx:beforeRequest", (event) => {
  const isBusy = document.hidden || document.activeElement.matches("input, textarea");
  if (event.target.matches("[data-unless-typing]") && isBusy) event.preventDefault();
});
document.addEventListener("htmx:afterRequest", ({ target, detail }) => {
  if (target.matches("[data-unless-typing]") && detail.xhr.status >= 400) target.remove();
});
