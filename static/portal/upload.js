// Sends the chosen files one at a time, so that each outcome shows as it arrives.

async function send(form, file, list) {
  const body = new FormData(form);
  body.set("files", file);
  const response = await fetch(location.href, {
    method: "POST",
    body,
    headers: { "X-Upload": "one" },
    redirect: "error",
  }).catch(() => null);
  if (response?.ok) return list.insertAdjacentHTML("beforeend", await response.text());
  const textContent =
    response?.status === 413
      ? `${file.name} is too large to import.`
      : `${file.name} was not imported. Reload the page, and try again.`;
  list.append(Object.assign(document.createElement("li"), { className: "row meta", textContent }));
}

document.addEventListener("submit", async (event) => {
  const form = event.target.closest("[data-upload]");
  if (!form) return;
  event.preventDefault();
  const files = [...form.elements.files.files];
  const [button, progress] = ["button", "progress"].map((name) => form.querySelector(name));
  button.disabled = true;
  Object.assign(progress, { hidden: false, max: files.length, value: 0 });
  for (const file of files) {
    await send(form, file, document.querySelector("#uploaded"));
    progress.value += 1;
  }
  form.elements.files.value = "";
  button.disabled = false;
  progress.hidden = true;
});

// A browser posts only the name of each file in a folder.
document.addEventListener("submit", ({ target: form }) => {
  if (!form.matches("[data-with-paths]")) return;
  const files = [...form.querySelectorAll("[type=file]")].flatMap((input) => [...input.files]);
  form.elements.paths.value = JSON.stringify(files.map((file) => file.webkitRelativePath || file.name));
});
