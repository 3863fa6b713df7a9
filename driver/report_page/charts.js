// Charts with one column for each layer or step.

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
    const grid = ticks.flatMap((tick) => [
      box(left, y(tick), right - left, 1, "line"),
      label(left - 6, y(tick) + 4, "end", format(tick)),
    ]);
    const every = Math.ceil((column > 60 ? 60 : 130) / column);
    const below = names.map((name, i) => {
      if (i % every !== 0 || x(i) + 60 > width + column) return null;
      const text = shortened(name, Math.floor(Math.min(every * column, width - x(i)) / 6.6));
      return every === 1
        ? label(x(i + 0.5), top + height + 16, "middle", text)
        : label(x(i), top + height + 16, "start", text);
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
  const draw = (plot) =>
    layers.map((layer, i) => {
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
