// The shapes of the lineage graph.

import { html, icon, svg } from "./dom.js";

export const WIDTH = 228, HEAD = 52, ROW = 24;
const FINDER = 34, TYPING_PAUSE = 150;
const ruler = document.createElement("canvas").getContext("2d");
const family = getComputedStyle(document.body).fontFamily;

export const rowTop = (box, n) => HEAD + 3 + (box.hasFinder ? FINDER : 0) + n * ROW;
const more = (count, noun) => `${count.toLocaleString("en")} more ${noun}${count === 1 ? "" : "s"}`;

function measure(text, font) {
  ruler.font = `${font} ${family}`;
  return ruler.measureText(text).width;
}

// Long names tend to differ at their ends, so the cut is in the middle.
function fitted(text, room, font) {
  const letters = [...text], cut = (kept) => [...letters.slice(0, Math.ceil(kept / 2)), "…", ...letters.slice(letters.length - (kept >> 1))].join("");
  if (letters.length < 80 && measure(text, font) <= room) return text;
  let kept = Math.min(letters.length, 60);
  while (kept > 1 && measure(cut(kept), font) > room) kept--;
  return cut(kept);
}

const label = (text, x, y, room, font, name) => svg("text", { x, y, class: name }, fitted(text, room, font));

function button(key, title, act, attributes, ...children) {
  const keydown = (event) => (event.key === "Enter" || event.key === " ") && (event.preventDefault(), act());
  return svg("g", { role: "button", tabindex: 0, "aria-label": title, "data-key": key, click: act, keydown, ...attributes }, svg("title", {}, title), ...children);
}

// The first tag or, if that is long, their number, ending at `right`. Gives it with its width.
function pill(tags, right, y) {
  if (!tags.length) return [null, 0];
  const named = tags[0].name + (tags[1] ? ` +${tags.length - 1}` : "");
  const text = measure(named, "500 10px") < 46 ? named : `${tags.length} tag${tags[1] ? "s" : ""}`, width = measure(text, "500 10px") + 12;
  return [svg("g", { class: `pill ${tags[0].origin}` },
    svg("title", {}, tags.map((tag) => `${tag.name} (${tag.origin})`).join(", ")),
    svg("rect", { x: right - width, y: y - 8, width, height: 16, rx: 8 }), svg("text", { x: right - width / 2, y: y + 3.5 }, text)), width + 6];
}

function columnRow(column, y, path, actions) {
  const [tag, taken] = pill(column.tags, WIDTH - 10, y + ROW / 2);
  const typeWidth = tag ? taken : Math.min(70, measure(column.type, "11px")) + 6;
  const parts = [
    svg("rect", { x: 1, y, width: WIDTH - 2, height: ROW }),
    label(column.name, 12, y + 16, WIDTH - 22 - typeWidth, column.urn === path.chosen ? "700 12px" : "12px", "column"),
    tag ?? label(column.type, WIDTH - 10, y + 16, 70, "11px", "data-type"),
  ];
  if (!column.traceStart) return svg("g", { class: "row untraced" }, svg("title", {}, `No lineage is known for ${column.name}`), ...parts);
  const looks = { class: `row ${path.columns.has(column.urn) ? "on-path" : ""}`, "aria-pressed": column.urn === path.chosen };
  return button(column.urn, `Trace ${column.name}`, () => actions.trace(column.traceStart), looks, ...parts);
}

// The input outlives each drawing, and so keeps its text and its caret.
function finder(box, actions) {
  let timer;
  const title = `Find a ${box.columnNoun}`, find = (event) => {
    clearTimeout(timer);
    if (!event.isComposing) timer = setTimeout(() => actions.find(box.finder.value), TYPING_PAUSE);
  };
  box.finder ??= html("input", { type: "search", placeholder: title, "aria-label": `${title} of ${box.name}`, "data-key": `find ${box.urn}`, input: find, compositionend: find });
  return svg("foreignObject", { x: 6, y: HEAD + 4, width: WIDTH - 12, height: FINDER - 2 }, box.finder);
}

function lastRow(box, actions) {
  const y = rowTop(box, box.rows.length), text = more(box.unlisted, box.columnNoun);
  if (!box.unlisted) return box.note && svg("text", { x: 12, y: y + 16, class: "about" }, box.note);
  return button(`list ${box.urn}`, `Show some of ${text} of ${box.name}`, actions.listMore, { class: "unlisted" },
    svg("rect", { x: 1, y, width: WIDTH - 2, height: ROW }), svg("text", { x: 12, y: y + 16 }, text));
}

function toggleButton(box, actions) {
  return button(`columns ${box.urn}`, `${box.isOpen ? "Hide" : "Show"} the ${box.columnNoun}s of ${box.name}`, actions.toggle, { class: "toggle", "aria-expanded": box.isOpen },
    svg("rect", { x: WIDTH - 29, y: 7, width: 22, height: 22, rx: 5 }),
    svg("g", { transform: `translate(${WIDTH - 26} 10) rotate(${box.isOpen ? 180 : 0} 8 8)` }, icon("chevron", { width: 16, height: 16 })));
}

function unfoldButton(box, side, count, actions) {
  const x = side === "upstream" ? -13 : WIDTH + 13;
  return button(`${side} ${box.urn}`, `Show ${count} ${side} of ${box.name}`, () => actions.unfold(side), { class: "unfold" },
    svg("rect", { x: x - 15, y: HEAD / 2 - 10, width: 30, height: 20, rx: 10 }), svg("text", { x, y: HEAD / 2 + 4 }, count > 99 ? "99+" : `+${count}`));
}

// It sits on the box's top edge, and is a copy of the badge that other pages show.
function healthBadge(state) {
  const badge = document.querySelector(`template[data-health="${state}"]`)?.content.cloneNode(true);
  return badge && svg("foreignObject", { class: "on-edge", x: 44, y: -13, width: WIDTH - 74, height: 22 }, badge);
}

// The parts are in the order in which Tab visits them: a list comes right after the button that opens it.
export function boxShape(box, path, actions) {
  const [tag, taken] = pill(box.tags, WIDTH - 10, 36), room = WIDTH - 54 - (box.columnNoun ? 22 : 0);
  return svg("g", { class: `node hue-${box.hue} ${box.isFocus ? "focus" : ""} ${box.isFaded ? "faded" : ""}`, transform: `translate(${box.x} ${box.y})`, "data-urn": box.urn },
    svg("rect", { class: "body", width: WIDTH, height: box.height, rx: 8 }),
    svg("rect", { class: "plate", x: 10, y: 12, width: 28, height: 28, rx: 7 }),
    svg("g", { class: "symbol", transform: "translate(16 18)" }, icon(box.icon, { width: 16, height: 16 })),
    svg("a", { href: box.link, "data-key": box.urn }, svg("title", {}, box.name), label(box.name, 46, 23, room, "600 13px", "title")),
    label(box.about, 46, 39, WIDTH - 54 - taken, "11px", "about"), tag, healthBadge(box.health),
    box.height > HEAD && svg("path", { class: "rule", d: `M0 ${HEAD}h${WIDTH}` }),
    box.columnNoun && toggleButton(box, actions),
    box.hasFinder && finder(box, actions),
    ...box.rows.map((column, n) => columnRow(column, rowTop(box, n), path, actions)),
    lastRow(box, actions),
    ...box.unfoldable.map(([side, count]) => unfoldButton(box, side, count, actions)));
}

// It stands for more of a box's neighbours or, on a path, of a column's.
export function foldShape({ box, side, count, column, x, y, height }, isFaded, act) {
  const text = column ? `${more(count, "column")} ${side}` : `${count.toLocaleString("en")} more ${side}`;
  const looks = { class: `more ${column ? "on-path" : ""} ${isFaded ? "faded" : ""}`, transform: `translate(${x} ${y})` };
  return button(`more ${side} ${(column ?? box).urn}`, `Show some of ${text} of ${(column ?? box).name}`, act, looks,
    svg("rect", { width: WIDTH, height, rx: 8 }), svg("text", { x: WIDTH / 2, y: height / 2 + 4 }, text));
}

// From the first point, through each lane from its left end to its right, to an arrow at the last point.
export function edgeShape({ from: [fromX, fromY], to: [toX, toY], lanes, look, stop }) {
  let d = `M${fromX} ${fromY}`, [x, y] = [fromX, fromY];
  const curve = (nextX, nextY) => {
    const bend = nextX > x ? (nextX - x) / 2 : 90;
    d += `C${x + bend} ${y} ${nextX - bend} ${nextY} ${nextX} ${nextY}`;
  };
  for (const lane of lanes) {
    curve(lane.x, lane.y);
    d += `h${WIDTH}`;
    [x, y] = [lane.x + WIDTH, lane.y];
  }
  curve(toX - 5, toY);
  return svg("g", { class: `edge ${look}` }, stop && svg("title", {}, `Tags stop here: ${stop}`), svg("path", { d }), svg("path", { class: "arrow", d: `M${toX} ${toY}l-7 -3.5v7z` }));
}
