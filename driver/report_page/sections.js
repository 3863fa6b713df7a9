// The page's sections, from the top.

function showFigures() {
  const { accuracy, settings } = report;
  const cycles = sum(layers.map((layer) => layer.estimated_cycles));
  const budget = (bytes, otherwise) => (bytes ? `of ${size(bytes)} allowed` : otherwise);
  const tiles = [
    accuracy?.top1 != null && ["Top-1", `${accuracy.top1.toFixed(2)} %`, `float ${accuracy.float_top1.toFixed(2)} %`],
    accuracy?.agreement != null && ["Agreement", `${accuracy.agreement.toFixed(2)} %`, "with the float model"],
    accuracy && ["Output SQNR", decibels(accuracy.median_sqnr_db), `median; fails under ${settings["min-sqnr"]} dB`],
    report.arena_bytes && [
      "RAM",
      size(report.arena_bytes + report.stack_bytes),
      budget(settings.ram, "arena and stack"),
    ],
    report.flash_bytes && ["Flash", size(report.flash_bytes), budget(settings.flash, "code and constants")],
    cycles && ["Cycles", brief(cycles), `estimated, on ${report.target}`],
    report.bits_per_weight && [
      "Bits per weight",
      real(report.bits_per_weight),
      `${brief(sum(layers.map((layer) => layer.weights)))} weights`,
    ],
  ].filter(Boolean);
  main.append(
    html(
      "div",
      { class: "tiles" },
      tiles.map(([name, value, more]) => html("div", { class: "tile" }, name, html("b", {}, value), more)),
    ),
  );

  const synthetic = { "batch-norm": "the BatchNorm statistics", "input-range": "--input-range" }[report.calibration];
  const notes = [
    ...report.warnings,
    ...(synthetic ? [`Calibrated on synthetic samples, made from ${synthetic}. Real ones (--calib) do better.`] : []),
    ...report.notes,
  ];
  if (notes.length)
    section(
      "notes",
      "Notes",
      null,
      html(
        "ul",
        {},
        notes.map((note) => html("li", {}, note)),
      ),
    );
}

function showAdvice() {
  if (!report.advice.length) return;
  const rows = report.advice.map((advice) =>
    html(
      "tr",
      {},
      html(
        "td",
        {},
        html("a", { href: `#layer-${layers.findLastIndex((layer) => layer.id === advice.layer)}` }, advice.layer),
      ),
      html("td", { class: "number" }, percent(advice.share)),
      html("td", {}, advice.cause),
      html("td", {}, advice.options.length ? html("code", {}, advice.remedy) : advice.remedy),
    ),
  );
  const heads = ["Layer", "Share of the error", "Mostly from", "What would help"];
  section(
    "advice",
    "The worst layers",
    "More bits cost cycles and memory, so take these only if the accuracy falls short.",
    html(
      "div",
      { class: "scrolls" },
      html(
        "table",
        {},
        html(
          "tr",
          {},
          heads.map((head, i) => html("th", { class: i === 1 ? "number" : "" }, head)),
        ),
        rows,
      ),
    ),
  );
}

function showError() {
  const sqnr = (layer) =>
    layer.sqnr_db === null || Math.abs(layer.sqnr_db) >= EXACT_DB ? null : Math.max(layer.sqnr_db, -20);
  const values = layers.map(sqnr).filter((value) => value !== null);
  if (!values.length) return;
  const parent = section(
    "error",
    "Error along the layers",
    "SQNR compares a layer's integers with the float model, so it holds the error of all layers before. 6 dB is one bit.",
  );
  const ticks = ticksFor(-largest(values.map((value) => -value)), largest(values));
  layerChart(parent, ["SQNR"], {
    ticks,
    format: (tick) => `${real(tick)} dB`,
    draw: (plot) => line(plot, sqnr, "blue"),
  });
  const causes = [
    ["blue", "rounding"],
    ["red", "clipping"],
    ["teal", "weights"],
  ];
  barChart(
    parent,
    ["Share of the output error that a layer causes", ...causes.map(([fill, cause]) => legend(fill, cause))],
    causes.map(([fill, cause]) => [fill, (layer) => layer.error_share[cause]]),
    percent,
  );
}

function showRanges() {
  if (!layers.some((layer) => layer.seen_range)) return;
  const parent = section(
    "ranges",
    "Ranges against clipping",
    "Each bar spans the float values of a few samples, within what the layer's integers can hold. A short bar wastes steps.",
  );
  const draw = (plot) =>
    layers.map((layer, i) => {
      if (!layer.seen_range) return [];
      const [low, high] = layer.range;
      const [from, to] = layer.seen_range.map((value) =>
        Math.min(Math.max((value - low) / (high - low || 1), -0.5), 1.5),
      );
      const outside = layer.clipped > 0 ? [bar(plot, i, from, 0, "red"), bar(plot, i, 1, to, "red")] : [];
      return [bar(plot, i, Math.max(from, 0), Math.min(to, 1), "blue"), ...outside];
    });
  const format = (tick) => ({ 0: "lowest", 1: "highest" })[tick] ?? "";
  layerChart(parent, ["Values", legend("blue", "held"), legend("red", "clipped")], {
    ticks: [-0.5, 0, 1, 1.5],
    format,
    draw,
  });
}

function showCosts() {
  const parent = section("costs", "Bits, cycles and bytes", null);
  const bits = (key) => (layer) => (layer[key] > 16 ? null : layer[key]);
  layerChart(parent, ["Bits", legend("teal", "weights"), legend("blue", "output")], {
    ticks: [0, 4, 8, 12, 16],
    format: whole,
    height: 80,
    draw: (plot) => [
      layers.map((layer, i) => bar(plot, i, 0, bits("weight_bits")(layer), "teal")),
      line(plot, bits("output_bits"), "blue"),
    ],
  });
  const [title, key] = layers.some((layer) => layer.estimated_cycles)
    ? [`Cycles on ${report.target}, estimated`, "estimated_cycles"]
    : ["Multiply-accumulates", "macs"];
  barChart(parent, [title], [["amber", (layer) => layer[key]]], brief);
  barChart(parent, ["Flash"], [["teal", (layer) => layer.flash_bytes]], size, 1024);
}

function showMemory() {
  if (!report.memory?.steps.length) return;
  const { steps, blocks } = report.memory;
  const parent = section(
    "memory",
    "Memory plan",
    `Where each buffer lies in the arena of ${whole(report.arena_bytes)} bytes, as the steps run from left to right. ` +
      "Buffers overlap where a step writes over input that it has finished with.",
  );
  const draw = ({ x, y, column }) =>
    blocks.map((block) => {
      const [left, top] = [x(block.first_step), y(block.offset + block.bytes)];
      const [width, height] = [(block.last_step - block.first_step + 1) * column, y(block.offset) - top];
      const area = box(left, top, width, Math.max(height, 1), block.is_scratch ? "amber" : "blue");
      filled(area, { "fill-opacity": 0.55, stroke: colour("card"), "stroke-width": column > 8 ? 1.5 : 0.5 }, []);
      const about = () =>
        `${block.name}\n${whole(block.bytes)} bytes at ${whole(block.offset)}\nFrom ${steps[block.first_step]}\nto ${steps[block.last_step]}`;
      const text =
        height > 15 && width > 60 && !block.is_scratch
          ? svg("text", { class: "inside", x: left + 5, y: top + 13 }, shortened(block.name, Math.floor(width / 7)))
          : null;
      return svg("g", {}, withTip(area, about), text);
    });
  chart(parent, ["Offset in the arena", legend("blue", "tensors"), legend("amber", "scratch")], {
    names: steps.map((step) => step.replace(/ \+ .* \+ /, " to ")),
    ticks: ticksFor(0, report.arena_bytes, 1024),
    format: size,
    height: 240,
    draw,
  });
}

function showSettings() {
  const lines = (object) =>
    Object.entries(object)
      .map(([key, value]) => `${key} = ${JSON.stringify(value)}`)
      .join("\n");
  const folded = (title, text) => html("details", {}, html("summary", {}, title), html("pre", {}, text));
  section(
    "settings",
    "This run",
    `${report.tool} wrote ${report.files.join(", ")}.`,
    folded("Settings", lines(report.settings)),
    folded("Rewrites that fired", lines(report.rewrites)),
    folded("SHA-256", lines(report.sha256)),
  );
}

for (const show of [showFigures, showAdvice, showError, showRanges, showCosts, showMemory, showLayers, showSettings])
  show();
// The scroll bar that came with the later sections has narrowed the first.
dispatchEvent(new Event("resize"));
