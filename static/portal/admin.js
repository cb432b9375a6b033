// Stock admin leaves the controls of inline tables and of autocomplete without names.

function nameControls() {
  for (const control of document.querySelectorAll(".tabular td :is(input, select)")) {
    const heading = control.closest("table").tHead.rows[0].cells[control.closest("td").cellIndex];
    if (heading) control.ariaLabel = heading.textContent.trim();
  }
  for (const select of document.querySelectorAll("select.admin-autocomplete")) {
    const name = select.ariaLabel ?? select.labels[0]?.textContent ?? "Search";
    for (const control of select.parentElement.querySelectorAll(".select2 :is([role], input)")) {
      if (control.role !== "presentation") control.ariaLabel = name;
    }
  }
}

// Autocomplete builds its controls in a timer, once the document is ready.
addEventListener("load", () => setTimeout(nameControls));
addEventListener("formset:added", nameControls);
