// The editor's toolbar, keys and templates.

import { addBlock, isEditor, lineStart, type } from "./shared.js";

const ITEM = /^(?<indent>[ \t>]*)(?:(?<bullet>[-*+])|(?<number>\d{1,9})(?<dot>[.)])) +(?<box>\[[ xX]\] +)?/;
const QUOTE = /^(?<indent>(?:> ?)+)/;
const LINE_MARK = /^(\s*)(#{1,6} +|(?:[-*+]|\d+[.)]) +(?:\[[ xX]\] +)?)?/;
const ADDRESS = /^https?:\/\/\S+$/;

const selected = (area) => area.value.slice(area.selectionStart, area.selectionEnd);

// Puts a mark on both sides of the selection, or takes it away if it is there.
function wrap(area, mark) {
  const text = selected(area).trim();
  const start = area.selectionStart + selected(area).indexOf(text);
  const [before, after] = [area.value.slice(0, start), area.value.slice(start + text.length)];
  // Two stars are bold, and so not a star that is already there.
  const isBold = mark === "*" && /(^|[^*])\*\*$/.test(before.slice(-3));
  const removed = before.endsWith(mark) && after.startsWith(mark) && !isBold ? mark.length : 0;
  type(area, removed ? text : mark + text + mark, start - removed, start + text.length + removed);
  const from = removed ? start - removed : start + mark.length;
  area.setSelectionRange(from, from + text.length);
}

function rewriteLines(area, rewrite) {
  const hasSelection = area.selectionStart !== area.selectionEnd;
  const start = lineStart(area, area.selectionStart);
  const end = `${area.value}\n`.indexOf("\n", area.selectionEnd - (selected(area).endsWith("\n") ? 1 : 0));
  const text = rewrite(area.value.slice(start, end).split("\n")).join("\n");
  type(area, text, start, end);
  if (hasSelection) area.setSelectionRange(start, start + text.length);
}

// Begins each selected line with a mark in place of any other, or takes it away if all have it.
function markLines(area, mark) {
  rewriteLines(area, (lines) => {
    const isMarked = lines.every((line) => line.match(LINE_MARK)[2] === mark);
    return lines.map((line) => (line || lines.length === 1 ? line.replace(LINE_MARK, `$1${isMarked ? "" : mark}`) : line));
  });
}

function link(area) {
  const [start, text] = [area.selectionStart, selected(area)];
  if (ADDRESS.test(text)) {
    type(area, `[](${text})`);
    return area.setSelectionRange(start + 1, start + 1);
  }
  type(area, `[${text}](https://)`);
  if (text) area.setSelectionRange(area.selectionEnd - "https://)".length, area.selectionEnd - 1);
  else area.setSelectionRange(start + 1, start + 1);
}

function code(area) {
  if (!selected(area).includes("\n")) return wrap(area, "`");
  rewriteLines(area, (lines) => ["```", ...lines, "```"]);
}

function table(area) {
  const start = addBlock(area, "| Column | Column |\n|---|---|\n| | |");
  area.setSelectionRange(start + "| ".length, start + "| Column".length);
}

const TOOLS = {
  heading: (area) => markLines(area, "## "),
  bold: (area) => wrap(area, "**"),
  italic: (area) => wrap(area, "*"),
  link,
  code,
  list: (area) => markLines(area, "- "),
  tasks: (area) => markLines(area, "- [ ] "),
  callout: (area) => rewriteLines(area, (lines) => ["> [!note]", ...lines.map((line) => `> ${line}`)]),
  table,
  attach: () => document.querySelector("#files").click(),
};

// Four spaces nest an item under a bullet and under a number alike.
const KEYS = {
  b: TOOLS.bold,
  i: TOOLS.italic,
  k: link,
  e: code,
  "]": (area) => rewriteLines(area, (lines) => lines.map((line) => `    ${line}`)),
  "[": (area) => rewriteLines(area, (lines) => lines.map((line) => line.replace(/^( {1,4}|\t)/, ""))),
};

// Begins the next item of a list or a quote, or ends it after an empty one. Returns whether it did.
function continueList(area) {
  const [caret, start] = [area.selectionStart, lineStart(area, area.selectionStart)];
  const isInCode = (area.value.slice(0, start).match(/^[ \t>]*(```|~~~)/gm)?.length ?? 0) % 2 === 1;
  const line = area.value.slice(start, caret);
  const item = line.match(ITEM) ?? line.match(QUOTE);
  if (!item || isInCode || selected(area)) return false;
  const { indent, bullet, number, dot, box } = item.groups;
  const marker = number ? `${Number(number) + 1}${dot} ` : bullet ? `${bullet} ` : "";
  const isEmpty = line === item[0] && (area.value[caret] ?? "\n") === "\n";
  if (isEmpty) type(area, "\n", start, caret);
  else type(area, `\n${indent}${marker}${box ? "[ ] " : ""}`);
  return true;
}

function moveInToolbar(button, step) {
  const buttons = [...button.parentElement.children];
  const next = buttons.at((buttons.indexOf(button) + step) % buttons.length);
  [button.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
}

// Returns whether the key was the editor's.
function press({ target, key, ctrlKey, metaKey, altKey, shiftKey }) {
  const isCommand = (ctrlKey || metaKey) && !altKey && !shiftKey;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (isCommand && ["s", "Enter"].includes(key)) document.querySelector("#save").click();
  else if (step && target.matches("[data-tool]")) moveInToolbar(target, step);
  else if (!isEditor(target)) return false;
  else if (isCommand && KEYS[key]) KEYS[key](target);
  else return key === "Enter" && !shiftKey && continueList(target);
  return true;
}

// Capturing, because elsewhere Ctrl-K opens the portal's commands.
document.addEventListener("keydown", (event) => {
  if (!document.querySelector("#editor") || event.isComposing || !press(event)) return;
  event.preventDefault();
  event.stopPropagation();
}, true);

document.addEventListener("click", ({ target }) => {
  const area = document.querySelector("#editor textarea");
  const [tool, starter] = [target.closest("[data-tool]"), target.closest("[data-starter]")];
  if (tool) TOOLS[tool.dataset.tool](area);
  if (!starter) return;
  const start = addBlock(area, starter.querySelector("template").content.textContent);
  area.setSelectionRange(start, start);
  if (!start) area.scrollTop = 0;
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("#editor [name=parent]")) {
    document.querySelector("[data-parent]").textContent = target.nextElementSibling.textContent;
  }
});

document.addEventListener("focusin", ({ target }) => {
  if (isEditor(target)) target.form.querySelector(".popover")?.removeAttribute("open");
});

// The preview follows the text as it scrolls.
document.addEventListener("scroll", ({ target }) => {
  if (target === document || !isEditor(target)) return;
  const preview = document.querySelector("#preview");
  const range = (element) => element.scrollHeight - element.clientHeight;
  preview.scrollTop = (range(preview) * target.scrollTop) / (range(target) || 1);
}, true);
