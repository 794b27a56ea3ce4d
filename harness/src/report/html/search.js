const words = this.value.toLowerCase().split(/\s+/).filter(Boolean);
const has = text => words.every(word => text.includes(word));
const textOf = element => element ? (element.searchText ??= element.textContent.toLowerCase()) : "";
let found = 0;
for (const row of document.querySelectorAll(".searched")) {
  row.hidden = !has(textOf(row.closest(".case")?.querySelector("summary")) + " " + textOf(row));
  found += !row.hidden;
}
for (const group of document.querySelectorAll(".case, figure, .reach tbody")) {
  const hasRow = group.querySelector(".searched:not([hidden])");
  group.hidden = !hasRow && !has(textOf(group.querySelector("summary")));
  if (group.matches(".case")) {
    group.wasOpen ??= group.open;
    group.open = words.length ? found <= 200 || group.wasOpen : group.wasOpen;
  }
}
this.nextElementSibling.value = words.length ? found + (found == 1 ? " row" : " rows") : "";
