// What the wiki's scripts share.

export const make = (tag, properties) => Object.assign(document.createElement(tag), properties);

export const isEditor = (element) => element.matches("#editor textarea");

// portal.js shows this event's message as a toast.
export const complain = (message) => document.dispatchEvent(new CustomEvent("refused", { detail: { message } }));

// Returns the response to a POST, or throws an error whose message a user can be shown.
export async function post(address, body) {
  // As htmx's requests do, this one gets a refusal as text and an ended sign-in as 204.
  const response = await fetch(address, { method: "POST", body, headers: { "HX-Request": "true" } }).catch(() => null);
  if (!response) throw new Error("The server did not answer.");
  if (response.status === 204) throw new Error("Your sign-in has ended or changed. Reload the page.");
  if (response.ok) return response;
  const isExplained = response.headers.get("Content-Type")?.startsWith("text/plain");
  throw new Error(isExplained ? await response.text() : `The server answered ${response.status}.`);
}

// Replaces a range as if it were typed. Unlike setRangeText, this keeps the undo history.
export function type(area, text, start = area.selectionStart, end = area.selectionEnd) {
  area.focus({ preventScroll: true });
  area.setSelectionRange(start, end);
  if (text || start !== end) document.execCommand(text ? "insertText" : "delete", false, text);
}

// Adds text after the selection, as a paragraph of its own. Returns where it starts.
export function addBlock(area, text) {
  const at = area.selectionEnd;
  const gap = (side, breaks) => (side ? "\n".repeat(Math.max(0, 2 - side.match(breaks)[0].length)) : "");
  const before = gap(area.value.slice(0, at).slice(-2), /\n*$/);
  type(area, before + text + gap(area.value.slice(at), /^\n*/), at, at);
  return at + before.length;
}

export const lineStart = (area, at) => area.value.slice(0, at).lastIndexOf("\n") + 1;
