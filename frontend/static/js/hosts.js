// The Hosts page: copies the line to paste, and holds the live list still while a menu in it is open.
document.getElementById("copy")?.addEventListener("click", ({ target }) => {
  getSelection().selectAllChildren(document.getElementById("line"));
  // The clipboard's own API is missing on a plain HTTP address, where such a server often is.
  if (document.execCommand("copy")) target.textContent = "Copied";
});
document.body.addEventListener("htmx:beforeSwap", (event) => {
  if (document.querySelector("#hosts details[open], #hosts :focus-visible")) event.preventDefault();
});
