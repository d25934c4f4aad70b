"use strict";
// The filter lives in the address, so that it can be sent on, and the controls and the list can't disagree.
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const PAGE = 50;
const groups = [...document.querySelectorAll(".excerpt")].map((node) => ({
  node,
  changes: [...node.querySelectorAll(".change")].map((item) => ({ item, text: null })),
}));
const total = document.querySelectorAll(".change").length;
let most = PAGE;

function showList() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const op = byId("op").value;
  let found = 0;
  for (const { node, changes } of groups) {
    const before = found;
    for (const change of changes) {
      if (words.length) change.text ??= `${node.dataset.release} ${change.item.textContent}`.toLowerCase();
      const matches = (!op || change.item.dataset.op === op) && words.every((word) => change.text.includes(word));
      change.item.hidden = !matches || ++found > most;
    }
    node.hidden = found === before || before >= most;
  }
  byId("matches").textContent = found < total ? `${number(found)} of these ${number(total)} match.` : "";
  byId("more").hidden = found <= most;
}

function followAddress() {
  const values = new URLSearchParams(location.hash.slice(1));
  byId("search").value = values.get("q") ?? "";
  byId("op").value = values.get("op") ?? "";
  showList();
}

byId("filter").addEventListener("input", () => {
  history.replaceState(null, "", `#${new URLSearchParams({ q: byId("search").value, op: byId("op").value })}`);
  most = PAGE;
  showList();
});
byId("more").addEventListener("click", () => { most += 4 * PAGE; showList(); });
for (const event of ["pageshow", "hashchange"]) addEventListener(event, followAddress);
byId("filter").hidden = false;
followAddress();
