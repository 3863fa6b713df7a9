
"use strict";
// Draws the page from the embedded report.json. Names are a user's text, so they only ever become text nodes.

const report = JSON.parse(document.getElementById("report").textContent);
const layers = [...report.inputs, ...report.layers];
const main = document.querySelector("main");
const SVG = document.querySelector("template").content.firstChild.namespaceURI;
const EXACT_DB = 999;

// Elements

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child !== null && child !== undefined));
  return element;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => filled(document.createElementNS(SVG, tag), attributes, children);
const colour = (name) => `var(--${name})`;
const box = (x, y, width, height, fill) => svg("rect", { x, y, width, height, fill: colour(fill) });
const label = (x, y, anchor, text) => svg("text", { x, y, "text-anchor": anchor }, text);
const legend = (fill, text) => html("span", { class: "legend" }, html("i", { style: `background:${colour(fill)}` }), text);

function section(id, title, about, ...children) {
  return main.appendChild(html("section", { id }, html("h2", {}, title), about && html("p", {}, about), ...children));
}

function withTip(element, text) {
  const tip = document.getElementById("tip");
  element.addEventListener("pointermove", (event) => {
    tip.textContent = text();
    tip.hidden = false;
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
  });
  element.addEventListener("pointerleave", () => (tip.hidden = true));
  return element;
}

// Numbers

const sum = (values) => values.reduce((total, value) => total + value, 0);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);
const whole = (value) => value.toLocaleString("en");
const brief = (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
const real = (value) => `${+value.toPrecision(3)}`;
const percent = (part) => (part > 0 && part < 0.001 ? "< 0.1 %" : `${+(100 * part).toFixed(1)} %`);
const decibels = (value) => (value >= EXACT_DB ? "exact" : `${value.toFixed(1)} dB`);
const size = (bytes) =>
  bytes >= 2 ** 20 ? `${+(bytes / 2 ** 20).toFixed(2)} MiB` : bytes >= 1024 ? `${+(bytes / 1024).toFixed(1)} KiB` : `${bytes} B`;
const shareOf = (layer) => sum(Object.values(layer.error_share));
const shortened = (text, length) => (text.length > length ? `…${text.slice(1 - length)}` : text);

function describe(layer) {
  const { range, seen_range: seen } = layer;
  return [
    `${layer.id} (${layer.op}), ${layer.shape.join("×")}`,
    layer.sqnr_db !== null && `SQNR ${decibels(layer.sqnr_db)}`,
    shareOf(layer) > 0 && `Causes ${percent(shareOf(layer))} of the output error`,
    layer.weights && `${whole(layer.weights)} weights of ${layer.weight_bits} bits`,
    seen && `${layer.output_bits} bits hold ${real(range[0])} to ${real(range[1])}`,
    seen && `Values go from ${real(seen[0])} to ${real(seen[1])}; ${percent(layer.clipped)} are clipped`,
    layer.estimated_cycles && `About ${whole(layer.estimated_cycles)} cycles`,
    layer.flash_bytes && `${size(layer.flash_bytes)} of flash, ${size(layer.live_ram_bytes)} of RAM in use`,
  ].filter(Boolean).join("\n");
}

// Charts

/** Round steps that reach from `low` to `high`; `unit` is 1024 for bytes. */
function ticksFor(low, high, unit = 1) {
  const scale = unit > 1 && high >= unit ? unit ** Math.floor(Math.log(high) / Math.log(unit)) : 1;
  const rough = (high - low || 1) / scale / 4;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = scale * power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, i) => (first + i) * step);
}

/** A chart with one column per name. `draw` gets the left edge of a column, its width, and the y of a value. */
function chart(parent, title, { names, ticks, format, height = 130, draw }) {
  const frame = html("div", { class: "chart" });
  parent.append(html("h3", {}, ...title), frame);
  const redraw = () => {
    const [left, top, bottom] = [64, 10, 22];
    const width = frame.clientWidth;
    const column = Math.min((width - left - 4) / names.length, 220);
    const right = left + column * names.length;
    const x = (i) => left + i * column;
    const y = (value) => top + (height * (ticks.at(-1) - value)) / (ticks.at(-1) - ticks[0]);
    const grid = ticks.flatMap((tick) => [box(left, y(tick), right - left, 1, "line"), label(left - 6, y(tick) + 4, "end", format(tick))]);
    const every = Math.ceil((column > 60 ? 60 : 130) / column);
    const below = names.map((name, i) => {
      if (i % every !== 0 || x(i) + 60 > width + column) return null;
      const text = shortened(name, Math.floor(Math.min(every * column, width - x(i)) / 6.6));
      return every === 1 ? label(x(i + 0.5), top + height + 16, "middle", text) : label(x(i), top + height + 16, "start", text);
    });
    const attributes = { width, height: top + height + bottom, role: "img", "aria-label": title[0] };
    frame.replaceChildren(svg("svg", attributes, grid, below, draw({ x, y, column, top, height })));
  };
  redraw();
  addEventListener("resize", redraw);
}

/** A chart with one column per layer, which tells of its layer when pointed at and leads to its row. */
function layerChart(parent, title, options) {
  const draw = (plot) => [
    ...options.draw(plot).flat(),
    ...layers.map((layer, i) => {
      const area = svg("rect", { class: "hover", x: plot.x(i), y: plot.top, width: plot.column, height: plot.height });
      area.addEventListener("click", () => (location.hash = `layer-${i}`));
      return withTip(area, () => describe(layer));
    }),
  ];
  chart(parent, title, { ...options, names: layers.map((layer) => layer.id), draw });
}

function bar({ x, y, column }, i, from, to, fill) {
  const width = Math.max(Math.min(column * 0.7, 36), Math.min(column, 1.5));
  return to > from ? box(x(i + 0.5) - width / 2, y(to), width, y(from) - y(to), fill) : null;
}

/** `parts` has a colour and a value of a layer for each part of the stacked bars. */
function barChart(parent, title, parts, format, unit) {
  const most = largest(layers.map((layer) => sum(parts.map(([, value]) => value(layer)))));
  if (most === 0) return;
  const draw = (plot) => layers.map((layer, i) => {
    let top = 0;
    return parts.map(([fill, value]) => bar(plot, i, top, (top += value(layer)), fill));
  });
  layerChart(parent, title, { ticks: ticksFor(0, most, unit), format, height: 100, draw });
}

function line({ x, y, column }, value, stroke, dashes = "none") {
  const points = layers.flatMap((layer, i) => (value(layer) === null ? [] : [[x(i + 0.5), y(value(layer))]]));
  const dots = points.map(([cx, cy]) => svg("circle", { cx, cy, r: column > 12 ? 3 : 1.2, fill: colour(stroke) }));
  const style = { fill: "none", stroke: colour(stroke), "stroke-width": 1.5, "stroke-dasharray": dashes };
  return [svg("polyline", { points: points.join(" "), ...style }), ...dots];
}

// Sections

function showFigures() {
  const { accuracy, settings } = report;
  const cycles = sum(layers.map((layer) => layer.estimated_cycles));
  const budget = (bytes, otherwise) => (bytes ? `of ${size(bytes)} allowed` : otherwise);
  const tiles = [
    accuracy?.top1 != null && ["Top-1", `${accuracy.top1.toFixed(2)} %`, `float ${accuracy.float_top1.toFixed(2)} %`],
    accuracy?.agreement != null && ["Agreement", `${accuracy.agreement.toFixed(2)} %`, "with the float model"],
    accuracy && ["Output SQNR", decibels(accuracy.median_sqnr_db), `median; fails under ${settings["min-sqnr"]} dB`],
    report.arena_bytes && ["RAM", size(report.arena_bytes + report.stack_bytes), budget(settings.ram, "arena and stack")],
    report.flash_bytes && ["Flash", size(report.flash_bytes), budget(settings.flash, "code and constants")],
    cycles && ["Cycles", brief(cycles), `estimated, on ${report.target}`],
    report.bits_per_weight && ["Bits per weight", real(report.bits_per_weight), `${brief(sum(layers.map((layer) => layer.weights)))} weights`],
  ].filter(Boolean);
  main.append(html("div", { class: "tiles" }, tiles.map(([name, value, more]) => html("div", { class: "tile" }, name, html("b", {}, value), more))));

  const synthetic = { "batch-norm": "the BatchNorm statistics", "input-range": "--input-range" }[report.calibration];
  const notes = [...(synthetic ? [`Calibrated on synthetic samples, made from ${synthetic}. Real ones (--calib) do better.`] : []), ...report.notes];
  if (notes.length) section("notes", "Notes", null, html("ul", {}, notes.map((note) => html("li", {}, note))));
}

function showAdvice() {
  if (!report.advice.length) return;
  const rows = report.advice.map((advice) => html("tr", {},
    html("td", {}, html("a", { href: `#layer-${layers.findLastIndex((layer) => layer.id === advice.layer)}` }, advice.layer)),
    html("td", { class: "number" }, percent(advice.share)),
    html("td", {}, advice.cause),
    html("td", {}, advice.options.length ? html("code", {}, advice.remedy) : advice.remedy)));
  const heads = ["Layer", "Share of the error", "Mostly from", "What would help"];
  section("advice", "The worst layers", "More bits cost cycles and memory, so take these only if the accuracy falls short.",
    html("div", { class: "scrolls" }, html("table", {}, html("tr", {}, heads.map((head, i) => html("th", { class: i === 1 ? "number" : "" }, head))), rows)));
}

function showError() {
  const sqnr = (layer) => (layer.sqnr_db === null || Math.abs(layer.sqnr_db) >= EXACT_DB ? null : Math.max(layer.sqnr_db, -20));
  const values = layers.map(sqnr).filter((value) => value !== null);
  if (!values.length) return;
  const parent = section("error", "Error along the layers",
    "SQNR compares a layer's integers with the float model, so it holds the error of all layers before. 6 dB is one bit.");
  const ticks = ticksFor(-largest(values.map((value) => -value)), largest(values));
  layerChart(parent, ["SQNR"], { ticks, format: (tick) => `${real(tick)} dB`, draw: (plot) => line(plot, sqnr, "blue") });
  const causes = [["blue", "rounding"], ["red", "clipping"], ["teal", "weights"]];
  barChart(parent, ["Share of the output error that a layer causes", ...causes.map(([fill, cause]) => legend(fill, cause))],
    causes.map(([fill, cause]) => [fill, (layer) => layer.error_share[cause]]), percent);
}

function showRanges() {
  if (!layers.some((layer) => layer.seen_range)) return;
  const parent = section("ranges", "Ranges against clipping",
    "Each bar spans the float values of a few samples, within what the layer's integers can hold. A short bar wastes steps.");
  const draw = (plot) => layers.map((layer, i) => {
    if (!layer.seen_range) return [];
    const [low, high] = layer.range;
    const [from, to] = layer.seen_range.map((value) => Math.min(Math.max((value - low) / (high - low || 1), -0.5), 1.5));
    const outside = layer.clipped > 0 ? [bar(plot, i, from, 0, "red"), bar(plot, i, 1, to, "red")] : [];
    return [bar(plot, i, Math.max(from, 0), Math.min(to, 1), "blue"), ...outside];
  });
  const format = (tick) => ({ 0: "lowest", 1: "highest" })[tick] ?? "";
  layerChart(parent, ["Values", legend("blue", "held"), legend("red", "clipped")], { ticks: [-0.5, 0, 1, 1.5], format, draw });
}

function showCosts() {
  const parent = section("costs", "Bits, cycles and bytes", null);
  const bits = (key) => (layer) => (layer[key] > 16 ? null : layer[key]);
  layerChart(parent, ["Bits", legend("teal", "weights"), legend("blue", "output")], {
    ticks: [0, 4, 8, 12, 16], format: whole, height: 80,
    draw: (plot) => [layers.map((layer, i) => bar(plot, i, 0, bits("weight_bits")(layer), "teal")), line(plot, bits("output_bits"), "blue")],
  });
  const [title, key] = layers.some((layer) => layer.estimated_cycles)
    ? [`Cycles on ${report.target}, estimated`, "estimated_cycles"] : ["Multiply-accumulates", "macs"];
  barChart(parent, [title], [["amber", (layer) => layer[key]]], brief);
  barChart(parent, ["Flash"], [["teal", (layer) => layer.flash_bytes]], size, 1024);
}

function showMemory() {
  if (!report.memory?.steps.length) return;
  const { steps, blocks } = report.memory;
  const parent = section("memory", "Memory plan",
    `Where each buffer lies in the arena of ${whole(report.arena_bytes)} bytes, as the steps run from left to right. ` +
    "Buffers overlap where a step writes over input that it has finished with.");
  const draw = ({ x, y, column }) => blocks.map((block) => {
    const [left, top] = [x(block.first_step), y(block.offset + block.bytes)];
    const [width, height] = [(block.last_step - block.first_step + 1) * column, y(block.offset) - top];
    const area = box(left, top, width, Math.max(height, 1), block.is_scratch ? "amber" : "blue");
    filled(area, { "fill-opacity": 0.55, stroke: colour("card"), "stroke-width": column > 8 ? 1.5 : 0.5 }, []);
    const about = () => `${block.name}\n${whole(block.bytes)} bytes at ${whole(block.offset)}\nFrom ${steps[block.first_step]}\nto ${steps[block.last_step]}`;
    const text = height > 15 && width > 60 && !block.is_scratch ? svg("text", { class: "inside", x: left + 5, y: top + 13 }, shortened(block.name, Math.floor(width / 7))) : null;
    return svg("g", {}, withTip(area, about), text);
  });
  chart(parent, ["Offset in the arena", legend("blue", "tensors"), legend("amber", "scratch")],
    { names: steps.map((step) => step.replace(/ \+ .* \+ /, " to ")), ticks: ticksFor(0, report.arena_bytes, 1024), format: size, height: 240, draw });
}

/** One slice of the graph for each row. An output holds a lane until its last reader, as a branch does in a history. */
function graphSlices() {
  const [row, gap, mostLanes] = [26, 11, 16];
  const lastReader = new Map(layers.flatMap((layer, i) => layer.reads.map((id) => [id, i])));
  const lanes = [];
  const x = (lane) => 6 + gap * Math.min(lane, mostLanes - 1);
  const edge = (from, top, to, bottom) => `M${x(from)} ${top}C${x(from)} ${bottom} ${x(from)} ${bottom} ${x(to)} ${bottom}`;
  const slices = layers.map((layer, i) => {
    const before = [...lanes];
    before.forEach((id, lane) => (lanes[lane] = lastReader.get(id) > i ? id : null));
    const own = lanes.includes(null) ? lanes.indexOf(null) : lanes.length;
    const paths = before.flatMap((id, lane) => [
      lanes[lane] !== null ? edge(lane, 0, lane, row) : "",
      layer.reads.includes(id) ? edge(lane, 0, own, row / 2) : "",
    ]);
    lanes[own] = lastReader.get(layer.id) > i ? layer.id : null;
    if (lanes[own] !== null) paths.push(edge(own, row / 2, own, row));
    const fill = shareOf(layer) >= 0.1 ? "red" : layer.weights ? "teal" : "blue";
    return [svg("path", { d: paths.join(""), fill: "none", stroke: colour("grey"), "stroke-width": 1.5 }),
      svg("circle", { cx: x(own), cy: row / 2, r: 4, fill: colour(fill) })];
  });
  return slices.map((slice) => svg("svg", { width: x(lanes.length - 1) + 6, height: row, "aria-hidden": true }, slice));
}

function showLayers() {
  const bits = (count) => `${count} bit`;
  const columns = [
    { head: "Weights", value: (layer) => layer.weight_bits, format: bits },
    { head: "Output", value: (layer) => layer.output_bits, format: bits },
    { head: "SQNR", value: (layer) => layer.sqnr_db, format: decibels, lowestFirst: true },
    { head: "Error", value: shareOf, format: percent, bar: true },
    { head: "Clipped", value: (layer) => layer.clipped, format: percent },
    { head: "Cycles", value: (layer) => layer.estimated_cycles, format: whole, bar: true },
    { head: "Flash", value: (layer) => layer.flash_bytes, format: size, bar: true },
    { head: "RAM in use", value: (layer) => layer.live_ram_bytes, format: size, bar: true },
  ].filter((column) => layers.some(column.value));
  for (const column of columns) column.most = largest(layers.map(column.value));
  const cell = ({ value, format, bar, most }, layer) =>
    html("td", { class: bar ? "number bar" : "number", style: `--part:${(100 * value(layer)) / most}%` }, value(layer) ? format(value(layer)) : "");
  const slices = graphSlices();
  const rows = new Map(layers.map((layer, i) => [layer, html("tr", { id: `layer-${i}` },
    html("td", { class: "graph" }, slices[i]),
    html("td", { class: "name", title: layer.reads.length ? `${layer.id} reads ${layer.reads.join(", ")}` : layer.id }, layer.id),
    html("td", {}, layer.op), html("td", {}, layer.shape.join("×")), columns.map((column) => cell(column, layer)))]));

  const body = html("tbody", {});
  const table = html("table", {});
  const filter = html("input", { type: "search", placeholder: "Filter by name or operator", "aria-label": "Filter the layers" });
  let sortedBy = null;
  const update = () => {
    const shown = layers.filter((layer) => `${layer.id} ${layer.op}`.toLowerCase().includes(filter.value.toLowerCase()));
    const key = (layer) => (sortedBy.lowestFirst ? (sortedBy.value(layer) ?? EXACT_DB) : -sortedBy.value(layer));
    if (sortedBy) shown.sort((a, b) => key(a) - key(b));
    table.classList.toggle("reordered", sortedBy !== null || shown.length < layers.length);
    for (const column of columns) column.cell.ariaSort = column !== sortedBy ? null : column.lowestFirst ? "ascending" : "descending";
    body.replaceChildren(...shown.map((layer) => rows.get(layer)));
  };
  for (const column of columns) {
    column.cell = html("th", { class: "number" }, html("button", {}, column.head));
    column.cell.addEventListener("click", () => {
      sortedBy = sortedBy === column ? null : column;
      update();
    });
  }
  filter.addEventListener("input", update);
  const heads = [html("th", { class: "graph" }, "Graph"), ...["Layer", "Operator", "Shape"].map((head) => html("th", {}, head))];
  table.append(html("thead", {}, html("tr", {}, heads, columns.map((column) => column.cell))), body);
  update();
  section("layers", `The graph and its ${report.layers.length} layers`,
    "Data flows downwards. A red dot causes a tenth of the error or more. Click a heading to sort, and again to return.",
    filter, html("div", { class: "scrolls" }, table));
}

function showSettings() {
  const lines = (object) => Object.entries(object).map(([key, value]) => `${key} = ${JSON.stringify(value)}`).join("\n");
  const folded = (title, text) => html("details", {}, html("summary", {}, title), html("pre", {}, text));
  section("settings", "This run", `${report.tool} wrote ${report.files.join(", ")}.`,
    folded("Settings", lines(report.settings)), folded("Rewrites that fired", lines(report.rewrites)), folded("SHA-256", lines(report.sha256)));
}

for (const show of [showFigures, showAdvice, showError, showRanges, showCosts, showMemory, showLayers, showSettings]) show();
// The scroll bar that came with the later sections has narrowed the first.
dispatchEvent(new Event("resize"));
