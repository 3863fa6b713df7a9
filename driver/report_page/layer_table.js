// The table of layers, with the graph beside it.

/** One slice of the graph for each row. An output holds a lane until its last reader, as a branch does in a history. */
function graphSlices() {
  const [row, gap, mostLanes] = [26, 11, 16];
  const lastReader = new Map(layers.flatMap((layer, i) => layer.reads.map((id) => [id, i])));
  const lanes = [];
  const x = (lane) => 6 + gap * Math.min(lane, mostLanes - 1);
  const edge = (from, top, to, bottom) =>
    `M${x(from)} ${top}C${x(from)} ${bottom} ${x(from)} ${bottom} ${x(to)} ${bottom}`;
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
    return [
      svg("path", { d: paths.join(""), fill: "none", stroke: colour("grey"), "stroke-width": 1.5 }),
      svg("circle", { cx: x(own), cy: row / 2, r: 4, fill: colour(fill) }),
    ];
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
    html(
      "td",
      { class: bar ? "number bar" : "number", style: `--part:${(100 * value(layer)) / most}%` },
      value(layer) ? format(value(layer)) : "",
    );
  const slices = graphSlices();
  const rows = new Map(
    layers.map((layer, i) => [
      layer,
      html(
        "tr",
        { id: `layer-${i}` },
        html("td", { class: "graph" }, slices[i]),
        html(
          "td",
          { class: "name", title: layer.reads.length ? `${layer.id} reads ${layer.reads.join(", ")}` : layer.id },
          layer.id,
        ),
        html("td", {}, layer.op),
        html("td", {}, layer.shape.join("×")),
        columns.map((column) => cell(column, layer)),
      ),
    ]),
  );

  const body = html("tbody", {});
  const table = html("table", {});
  const filter = html("input", {
    type: "search",
    placeholder: "Filter by name or operator",
    "aria-label": "Filter the layers",
  });
  let sortedBy = null;
  const update = () => {
    const shown = layers.filter((layer) =>
      `${layer.id} ${layer.op}`.toLowerCase().includes(filter.value.toLowerCase()),
    );
    const key = (layer) => (sortedBy.lowestFirst ? (sortedBy.value(layer) ?? EXACT_DB) : -sortedBy.value(layer));
    if (sortedBy) shown.sort((a, b) => key(a) - key(b));
    table.classList.toggle("reordered", sortedBy !== null || shown.length < layers.length);
    for (const column of columns)
      column.cell.ariaSort = column !== sortedBy ? null : column.lowestFirst ? "ascending" : "descending";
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
  const heads = [
    html("th", { class: "graph" }, "Graph"),
    ...["Layer", "Operator", "Shape"].map((head) => html("th", {}, head)),
  ];
  table.append(
    html(
      "thead",
      {},
      html(
        "tr",
        {},
        heads,
        columns.map((column) => column.cell),
      ),
    ),
    body,
  );
  update();
  section(
    "layers",
    `The graph and its ${report.layers.length} layers`,
    "Data flows downwards. A red dot causes a tenth of the error or more. Click a heading to sort, and again to return.",
    filter,
    html("div", { class: "scrolls" }, table),
  );
}
