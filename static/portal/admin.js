// Stock admin leaves the controls of inline tables and of autocomplete without names.

function nameControls() {
  for (const control of document.querySelectorAll(".tabular td :is(input, select)")) {
    const heading = control.closest("table").tHead.rows[0].cells[control.closest("td").cellIndex];
    if (heading) control.ariaLabel = heading.textContent.trim();
  }
  for (const search of document.querySelectorAll(".form-row .select2-search__field")) {
    search.ariaLabel = search.closest(".form-row").querySelector("label")?.textContent ?? "Search";
  }
}

// Autocomplete builds its controls in a timer, once the document is ready.
addEventListener("load", () => setTimeout(nameControls));
