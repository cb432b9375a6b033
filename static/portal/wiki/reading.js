// A page as it is read: its tree, its menus and its tasks.

import { complain, post } from "./shared.js";

function showCurrent(tree) {
  const top = tree?.querySelector("[aria-current]")?.offsetTop;
  if (top > tree?.clientHeight - 60) tree.scrollTop = top - tree.clientHeight / 2;
}

function fold(button) {
  const isOpen = button.ariaExpanded !== "true";
  button.ariaExpanded = isOpen;
  const branch = document.getElementById(button.getAttribute("aria-controls"));
  if (isOpen && button.matches(".wiki-tree > *")) showCurrent(button.parentElement);
  if (isOpen && branch && !branch.children.length) htmx.trigger(button, "unfold");
}

async function tick(box, done, form) {
  const body = new FormData(form);
  body.set("line", box.dataset.line);
  body.set("done", done);
  try {
    const byline = await (await post(form.action, body)).text();
    if (form.isConnected) document.querySelector("#byline").innerHTML = byline;
  } catch (error) {
    box.checked = !done;
    complain(error.message);
  }
}

// One at a time, so that a tick and its undoing arrive in order.
let ticks = Promise.resolve();

document.addEventListener("change", ({ target: box }) => {
  if (!box.matches(".wiki .markdown [data-line]")) return;
  const [done, form] = [box.checked, document.querySelector("#ticks")];
  ticks = ticks.then(() => tick(box, done, form));
});

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-folds]")) fold(target.closest("[data-folds]"));
  for (const popover of document.querySelectorAll(".popover[open]")) {
    if (!popover.contains(target)) popover.open = false;
  }
});

document.addEventListener("keydown", ({ key }) => {
  const popover = document.querySelector(".popover[open]");
  if (key !== "Escape" || !popover) return;
  popover.open = false;
  popover.querySelector("summary").focus();
});

document.addEventListener("htmx:load", ({ target }) => showCurrent(target.querySelector(".wiki-tree")));
