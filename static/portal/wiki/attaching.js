// Files that are pasted, dropped or chosen in the editor. A placeholder keeps each one's place.

import { addBlock, complain, isEditor, make, post, type } from "./shared.js";

let sent = 0;
// One at a time, so that files of one name are numbered in order.
let queue = Promise.resolve();
const underWay = new Set();

function report(className, textContent, ...buttons) {
  const notice = make("p", { className: `notice ${className}` });
  const dismiss = make("button", { type: "button", textContent: "Dismiss" });
  notice.append(make("span", { textContent }), ...buttons, dismiss);
  notice.addEventListener("click", ({ target }) => target.matches("button") && notice.remove());
  document.querySelector("#uploads").append(notice);
  notice.scrollIntoView({ block: "nearest" });
}

// Replaces a placeholder, and leaves the focus and the selection where the user has them.
function fill(area, placeholder, text) {
  const start = area.value.indexOf(placeholder);
  if (start < 0) return;
  const shift = (at) => (at > start ? Math.max(start, at + text.length - placeholder.length) : at);
  const [focused, selection, scrolled] = [document.activeElement, [area.selectionStart, area.selectionEnd], area.scrollTop];
  type(area, text, start, start + placeholder.length);
  area.setSelectionRange(...selection.map(shift));
  area.scrollTop = scrolled;
  focused.focus({ preventScroll: true });
}

async function upload(area, file, placeholder) {
  const { attach: address, page } = area.form.dataset;
  const body = new FormData();
  body.set("csrfmiddlewaretoken", area.form.elements.csrfmiddlewaretoken.value);
  body.set("page", page);
  body.set("file", file);
  const outcome = await post(address, body).then((response) => response.json()).catch((error) => ({ error }));
  underWay.delete(placeholder);
  if (!area.isConnected) return;
  fill(area, placeholder, outcome.markdown ?? "");
  for (const warning of outcome.warnings ?? []) report("", `${file.name}: ${warning}`);
  if (!outcome.error) return;
  const retry = make("button", { type: "button", textContent: "Try again", onclick: () => attach(area, [file]) });
  const { message } = outcome.error;
  report("bad", message.includes("cannot be attached") ? message : `${file.name} was not attached. ${message}`, retry);
}

function attach(area, files) {
  for (const file of files) {
    if (file.size > area.form.dataset.largest) {
      report("bad", `${file.name} cannot be attached. ${area.form.dataset.tooLarge}`);
      continue;
    }
    const placeholder = `(Uploading file ${++sent}…)`;
    underWay.add(placeholder);
    addBlock(area, placeholder);
    queue = queue.then(() => upload(area, file, placeholder));
  }
}

const carriesFiles = (event) => document.querySelector("#editor") && event.dataTransfer.types.includes("Files");

document.addEventListener("paste", (event) => {
  const { files, types } = event.clipboardData;
  // Office programs add a picture of the text that was copied.
  const isText = types.includes("text/plain") && types.includes("text/html");
  if (!isEditor(event.target) || !files.length || isText) return;
  event.preventDefault();
  attach(event.target, files);
});

// Anywhere on the page, since the browser would otherwise leave it to open the file.
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!carriesFiles(event)) return;
    event.preventDefault();
    document.querySelector(".writing").classList.toggle("dropping", name === "dragover");
    if (name === "drop") attach(document.querySelector("#editor textarea"), event.dataTransfer.files);
  });
}

document.addEventListener("change", ({ target }) => {
  if (!target.matches("#editor #files")) return;
  attach(target.form.elements.text, target.files);
  target.value = "";
});

document.addEventListener("htmx:confirm", (event) => {
  if (event.target.id !== "editor" || !underWay.size) return;
  event.preventDefault();
  complain("A file is still being attached. Save when it is done.");
});

addEventListener("beforeunload", (event) => underWay.size && event.preventDefault());
