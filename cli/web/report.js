"use strict";
// Data only ever becomes text nodes, never markup.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en");
const OPS = ["insert", "update", "move", "remove"];
const LINE_COLOURS = ["--update", "--insert", "--warning", "--move", "--remove", "--quiet"];
const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [540, 200, 52, 8, 22];
const MOST_BARS = 240;
const PAGE = 50;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, style, ...children) => fill(document.createElement(tag), style ? { class: style } : {}, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const sum = (values) => values.reduce((total, value) => total + value, 0);

// A long log is drawn in groups of revisions, since a bar can't be thinner than a pixel.
function groups() {
  const size = Math.ceil(data.revisions.length / MOST_BARS);
  const entities = new Map();
  const result = [];
  for (let start = 0; start < data.revisions.length; start += size) {
    const some = data.revisions.slice(start, start + size);
    for (const revision of some)
      for (const [name, growth] of Object.entries(revision.growth)) entities.set(name, (entities.get(name) ?? 0) + growth);
    const last = some.at(-1);
    result.push({
      label: some.length > 1 ? `${some[0].label} to ${last.label}` : last.label,
      date: last.date,
      counts: OPS.map((op) => sum(some.map((revision) => revision[op]))),
      entities: new Map(entities),
    });
  }
  return { size, columns: result };
}

function chart(id, columns, highest, draw, describe, legend) {
  const rough = Math.max(highest, 4) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
  const ticks = Math.max(Math.ceil(highest / step), 1);
  const y = (value) => HEIGHT - BOTTOM - (value / (ticks * step)) * (HEIGHT - BOTTOM - TOP);
  const band = (WIDTH - LEFT) / columns.length;
  const x = (index) => LEFT + index * band;
  const picture = svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img" });
  for (let tick = 0; tick <= ticks; tick++) {
    const level = y(tick * step);
    picture.append(
      svg("line", { x1: LEFT, x2: WIDTH, y1: level, y2: level }),
      svg("text", { x: LEFT - 6, y: level + 4, "text-anchor": "end" }, number(tick * step)),
    );
  }
  const every = Math.ceil(columns.length / 5);
  columns.forEach((column, index) => {
    const centre = Math.min(Math.max(x(index + 0.5), LEFT + 20), WIDTH - 34);
    if (index % every === 0) picture.append(svg("text", { x: centre, y: HEIGHT - 5, "text-anchor": "middle" }, column.date));
  });
  picture.append(...draw(x, y, band));
  columns.forEach((column, index) => {
    const tip = svg("title", {}, `${column.label}, ${column.date}\n${describe(column)}`);
    picture.append(svg("rect", { class: "hover", x: x(index), y: TOP, width: band, height: HEIGHT - BOTTOM - TOP }, tip));
  });
  const keys = legend.map(([name, colour]) =>
    html("span", "", ...(colour ? [fill(html("i"), { style: `color: var(${colour})` }, [])] : []), name));
  byId(id).append(picture, html("div", "legend", ...keys));
}

function drawChanges(columns, size) {
  const bars = (x, y, band) =>
    columns.flatMap((column, index) =>
      column.counts.flatMap((count, position) => {
        const below = sum(column.counts.slice(0, position));
        const shape = { x: x(index + 0.12), width: band * 0.76, y: y(below + count), height: y(below) - y(below + count) };
        return count ? [svg("rect", { ...shape, class: "bar", style: `fill: var(--${OPS[position]})` })] : [];
      }));
  const describe = (column) => OPS.map((op, position) => `${op}: ${number(column.counts[position])}`).join("\n");
  const legend = OPS.map((op) => [op, `--${op}`]).concat(size > 1 ? [[`${size} revisions a bar`]] : []);
  chart("changes-chart", columns, Math.max(...columns.map((column) => sum(column.counts))), bars, describe, legend);
}

function drawEntities(columns) {
  const final = columns.at(-1).entities;
  const names = [...final.keys()].sort((a, b) => final.get(b) - final.get(a)).slice(0, LINE_COLOURS.length);
  const count = (column, name) => column.entities.get(name) ?? 0;
  const lines = (x, y) =>
    names.map((name, position) => {
      const steps = columns.map((column, index) => `${x(index)},${y(count(column, name))} ${x(index + 1)},${y(count(column, name))}`);
      return svg("polyline", { points: steps.join(" "), style: `fill: none; stroke-width: 2; stroke: var(${LINE_COLOURS[position]})` });
    });
  const describe = (column) => names.map((name) => `${name}: ${number(count(column, name))}`).join("\n");
  const legend = names.map((name, position) => [name, LINE_COLOURS[position]]);
  if (final.size > names.length) legend.push([`and ${final.size - names.length} smaller`]);
  const highest = Math.max(0, ...columns.flatMap((column) => names.map((name) => count(column, name))));
  chart("entities-chart", columns, highest, lines, describe, legend);
}

function showProblems() {
  if (!data.open) return byId("problems").append(html("p", "quiet", "None."));
  const titles = html("tr", "", ...["", "Source", "Place", "Cause", "Since", "Held"].map((title) => html("th", "", title)));
  const rows = data.problems.map((problem) =>
    html("tr", "", html("td", problem.severity, problem.severity),
      ...[problem.source, problem.spot, problem.cause, problem.since, number(problem.held)].map((text) => html("td", "", text))));
  byId("problems").append(html("table", "", titles, ...rows));
  if (data.open > rows.length)
    byId("problems").append(html("p", "quiet", `And ${number(data.open - rows.length)} more, which "tagledger problems" lists.`));
}

function changeView(change) {
  const rows = change.fields.map(([field, before, after]) => {
    const inline = before !== null && after !== null && before.length + after.length < 70;
    const parts = [before !== null && html("del", "", before), inline && " → ", after !== null && html("ins", "", after)];
    return html("tr", "", html("td", "", field), html("td", inline ? "" : "apart", ...parts.filter(Boolean)));
  });
  if (change.more) rows.push(html("tr", "", html("td", "", `and ${number(change.more)} more`), html("td")));
  const origin = [change.action, change.file, change.revision, change.date].filter(Boolean).join(" · ");
  const heading = html("p", "", html("span", change.op, change.op), html("span", "quiet", change.collection), html("b", "", change.id), html("span", "quiet", origin));
  return html("div", "change", heading, html("table", "", ...rows));
}

const total = sum(data.revisions.flatMap((revision) => OPS.map((op) => revision[op])));
const haystacks = data.changes.map((change) => Object.values(change).flat(2).join("\n").toLowerCase());
let shown = PAGE;

function showChanges() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  const op = byId("op").value;
  const found = data.changes.filter((change, index) => (!op || change.op === op) && words.every((word) => haystacks[index].includes(word)));
  const scope = data.changes.length < total ? `the newest ${number(data.changes.length)}` : number(total);
  byId("matches").textContent = found.length < data.changes.length ? `${number(found.length)} of ${scope} changes` : `Showing ${scope} changes`;
  byId("changes").replaceChildren(...found.slice(0, shown).map(changeView));
  byId("more").hidden = found.length <= shown;
}

document.title = byId("title").textContent = `tagledger: ${data.log || "an empty log"}`;
byId("subtitle").textContent = data.runs ? `At run ${number(data.runs)}, recorded ${data.created}` : "";
const figures = { entities: sum(Object.values(data.entities)), revisions: data.revisions.length, changes: total, "open problems": data.open, "held entities": data.held };
byId("figures").append(...Object.entries(figures).map(([name, value]) => html("div", "figure", html("b", "", number(value)), html("span", "quiet", name))));
if (data.revisions.length) {
  const { size, columns } = groups();
  drawChanges(columns, size);
  drawEntities(columns);
}
showProblems();
showChanges();
for (const id of ["search", "op"]) byId(id).addEventListener("input", () => { shown = PAGE; showChanges(); });
byId("more").addEventListener("click", () => { shown += 4 * PAGE; showChanges(); });
