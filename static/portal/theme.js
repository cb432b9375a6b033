// Loaded before the first paint, so that a chosen theme never flashes the other one.

const showTheme = (theme) => theme && (document.documentElement.dataset.theme = theme);
showTheme(localStorage.getItem("recollect-theme"));

document.addEventListener("click", ({ target }) => {
  if (!target.closest("[data-toggle-theme]")) return;
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "ink" : "light";
  const theme = (document.documentElement.dataset.theme ?? preferred) === "ink" ? "light" : "ink";
  showTheme(theme);
  localStorage.setItem("recollect-theme", theme);
});
