"use strict";
// The embedded report.json, and ways to show its parts. Names are a user's text, so they only ever become text nodes.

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
const legend = (fill, text) =>
  html("span", { class: "legend" }, html("i", { style: `background:${colour(fill)}` }), text);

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
  bytes >= 2 ** 20
    ? `${+(bytes / 2 ** 20).toFixed(2)} MiB`
    : bytes >= 1024
      ? `${+(bytes / 1024).toFixed(1)} KiB`
      : `${bytes} B`;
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
  ]
    .filter(Boolean)
    .join("\n");
}
