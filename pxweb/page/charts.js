// Bar charts, and the figures above them.

import { fill, h } from "./dom.js";

/**
 * Stacked bars. Pointing at one, or reaching it with the arrow keys, spells it out.
 * @param {string} title
 * @param {string[]} series The name of each part of a bar, from the bottom up.
 * @param {Bar[]} bars
 * @param {(value: number) => string} format
 */
export function barChart(title, series, bars, format) {
  const heights = bars.map(({ parts }) => parts.reduce((sum, part) => sum + part, 0));
  const top = roundUp(heights.reduce((most, height) => Math.max(most, height), 0));
  const readout = h("p", { className: "readout", ariaLive: "polite" });
  let current = bars.length - 1;
  /** @param {number} index */
  const point = (index) => {
    if (!bars[index]) return;
    columns[current].classList.remove("pointed");
    columns[index].classList.add("pointed");
    current = index;
    fill(readout, h("strong", "", bars[index].label), " ", bars[index].text);
  };
  const columns = bars.map(({ label, parts, text }, index) => {
    const pieces = parts.map((value, part) => {
      const piece = h("span", `series-${part}`);
      piece.style.height = `${(100 * value) / top}%`;
      return value > 0 && piece;
    });
    const column = h("div", { className: "bar", role: "img", ariaLabel: `${label}: ${text}` }, pieces);
    column.addEventListener("pointerenter", () => point(index));
    return column;
  });
  const plot = h("div", { className: "plot", tabIndex: 0, role: "group", ariaLabel: title }, columns);
  plot.addEventListener("keydown", ({ key }) => point(current + ({ ArrowLeft: -1, ArrowRight: 1 }[key] ?? 0)));
  point(current);

  const legend = series.map((name, part) => h("span", "legend", h("span", `series-${part}`), name));
  const scale = h(
    "div",
    "scale",
    [top, top / 2, 0].map((value) => h("span", "", format(value))),
  );
  const ends = h("div", "ends", h("span", "", bars[0].label), bars.length > 1 && h("span", "", bars.at(-1)?.label));
  return h("figure", "card chart", h("figcaption", "", h("h2", "", title), legend), scale, plot, ends, readout);
}

/** @param {[label: string, value: string][]} pairs */
export function figures(pairs) {
  return h(
    "dl",
    "figures",
    pairs.map(([label, value]) => h("div", "card", h("dt", "", label), h("dd", "", value))),
  );
}

/**
 * The next round number whose half is round too.
 * @param {number} value
 */
function roundUp(value) {
  if (value <= 0) return 1;
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}
