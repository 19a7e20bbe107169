for (const site of document.querySelectorAll(".site")) {
  const body = site.querySelector("tbody");
  const headers = [...site.querySelectorAll("th")];

  site.querySelector("input").addEventListener("input", (event) => {
    const wanted = event.target.value.toLowerCase();
    for (const row of body.rows) row.hidden = !row.textContent.toLowerCase().includes(wanted);
  });

  headers.forEach((header, column) => {
    if (!header.querySelector("button")) return;
    header.addEventListener("click", () => {
      const ascending = header.getAttribute("aria-sort") !== "ascending";
      for (const other of headers) other.removeAttribute("aria-sort");
      header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
      const compare = (one, other) => {
        const [a, b] = [one.cells[column], other.cells[column]];
        return "n" in a.dataset ? a.dataset.n - b.dataset.n : a.textContent.localeCompare(b.textContent);
      };
      body.append(...[...body.rows].sort((a, b) => (ascending ? compare(a, b) : compare(b, a))));
    });
  });
}
