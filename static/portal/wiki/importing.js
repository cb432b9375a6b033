// Sends a zip or a folder to be imported, and shows the progress and the report that stream back.

const LARGEST_UPLOAD = 60 * 2 ** 20;
const USE_THE_COMMAND = "Run “recollect wiki import” for it.";
// The server leaves these out too, but they would count against the upload's limits.
const NEVER_SENT = /\/(\.git|node_modules|\.venv|\.trash|\.obsidian\/[^/]+)\//;

function bodyOf(form, submitter) {
  const body = new FormData(form, submitter);
  const [zip] = form.elements.zip.files;
  const files = [...form.elements.files.files].filter((file) => !NEVER_SENT.test(file.webkitRelativePath));
  if (!zip && !files.length) throw new Error("Choose a zip or a folder.");
  if (files.length > form.dataset.mostFiles) throw new Error(`That folder holds too many files. ${USE_THE_COMMAND}`);
  const size = files.reduce((sum, file) => sum + file.size, zip?.size ?? 0);
  if (size > LARGEST_UPLOAD) throw new Error(`That is too large to upload. ${USE_THE_COMMAND}`);
  body.delete("files");
  if (!zip) body.delete("zip");
  for (const file of files) body.append("files", file, "file");
  body.set("paths", files.map((file) => encodeURIComponent(file.webkitRelativePath)).join(" "));
  return body;
}

// Yields each line of the answer, and ends early if the connection does.
async function* eventsOf(body) {
  const response = await fetch(location.href, { method: "POST", body, redirect: "error" }).catch(() => null);
  if (!response?.ok) return;
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (;;) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

async function send(body, progress, status) {
  progress.removeAttribute("value");
  status.textContent = "Uploading…";
  let outcome = { error: "The import was cut off. Send it again, and it goes on where it stopped." };
  for await (const event of eventsOf(body)) {
    if (event.total) {
      Object.assign(progress, { max: event.total, value: event.done });
      status.textContent = `${event.done} of ${event.total} pages`;
    } else outcome = event;
  }
  if (outcome.error) throw new Error(outcome.error);
  return outcome.report;
}

document.addEventListener("submit", async (event) => {
  const form = event.target.closest("[data-import-pages]");
  if (!form) return;
  event.preventDefault();
  const [progress, status, alert] = ["progress", "[role=status]", "[role=alert]"].map((name) => form.querySelector(name));
  const report = document.querySelector("#imported");
  const setBusy = (busy) => {
    for (const button of form.querySelectorAll("button")) button.disabled = busy;
    progress.hidden = !busy;
    status.textContent = "";
  };
  alert.hidden = report.hidden = true;
  try {
    const body = bodyOf(form, event.submitter);
    setBusy(true);
    report.innerHTML = await send(body, progress, status);
    report.hidden = false;
    report.focus();
  } catch (error) {
    Object.assign(alert, { hidden: false, textContent: error.message });
  }
  setBusy(false);
});

// One import takes either a zip or a folder.
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-import-pages] [type=file]")) return;
  for (const input of target.form.querySelectorAll("[type=file]")) if (input !== target) input.value = "";
});
