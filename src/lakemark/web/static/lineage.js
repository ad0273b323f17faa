// The lineage page: draws the graph, and again after each thing that its reader does.

import { toast } from "./dom.js";
import { boxShape, edgeShape, foldShape } from "./drawing.js";
import { Graph } from "./graph.js";
import { Scene } from "./scene.js";
import { Viewport } from "./viewport.js";

const READABLE = 0.7;
const frame = document.querySelector("#graph"), start = JSON.parse(frame.dataset.start);
const viewport = new Viewport(frame.querySelector("svg")), graph = new Graph(start.box, start.asOf);
let scene, waiting = 0;

const focusOn = (key) => (frame.querySelector(`[data-key="${CSS.escape(key)}"]`) ?? viewport.canvas).focus({ preventScroll: true });

function hint() {
  const { chosen, columns, edges } = graph.path;
  if (!chosen) return scene.links.size ? "Open a box's columns, and pick one to trace it." : "No lineage is known for it.";
  const { name } = columns.get(chosen);
  if (!edges.size) return `No column lineage is known for ${name}.`;
  const folded = scene.folds.reduce((sum, fold) => sum + (fold.fan ? fold.count : 0), 0);
  const rest = folded ? `, with ${folded.toLocaleString("en")} more ${folded > 1 ? "edges" : "edge"} folded` : "";
  return `The path of ${name}${rest}.${[...edges.values()].some((edge) => edge.stop) ? " Tags stop at a dotted edge." : ""}`;
}

const actionsOf = (box) => ({
  toggle: () => change(box, graph.toggle(box), () => viewport.reveal(frame.querySelector(`[data-urn="${CSS.escape(box.urn)}"]`))),
  find: (text) => change(box, graph.find(box, text)),
  listMore: () => change(box, graph.listMore(box), (first) => first && focusOn(first.urn)),
  unfold: (side) => change(box, graph.unfold(box, side)),
  trace: (urn) => change(box, graph.trace(urn), () => {
    const address = new URL(location), { chosen } = graph.path;
    chosen ? address.searchParams.set("column", chosen) : address.searchParams.delete("column");
    history.replaceState(null, "", address);
    if (chosen) showSubject();
  }),
});

// `anchor` stays where it is on the screen while the rest makes room.
function draw(anchor) {
  const before = { x: anchor.x, y: anchor.y }, focused = document.activeElement.dataset?.key;
  scene = new Scene(graph);
  const open = ({ box, side, fan }) => change(box, fan ? graph.traceOn(fan) : graph.unfold(box, side));
  viewport.stage.replaceChildren(
    ...scene.edges().map(edgeShape),
    ...scene.boxes.map((box) => boxShape(box, graph.path, actionsOf(box))),
    ...scene.folds.map((fold) => foldShape(fold, !!graph.path.chosen && !fold.fan, () => open(fold))),
  );
  if (before.x !== undefined) viewport.move((before.x - anchor.x) * viewport.scale, (before.y - anchor.y) * viewport.scale);
  // A box that only a path had brought leaves with it.
  if (!scene.boxes.includes(anchor)) showSubject();
  if (focused) focusOn(focused);
  frame.querySelector(".hint").textContent = hint();
}

async function change(anchor, work, afterwards) {
  waiting++;
  frame.ariaBusy = "true";
  const outcome = await work.catch((error) => toast(error.message));
  draw(anchor);
  afterwards?.(outcome);
  if (!--waiting) frame.ariaBusy = null;
}

function showSubject() {
  viewport.fit({ least: READABLE, ...scene.subject() });
}

for (const control of frame.querySelectorAll(".controls button")) {
  control.addEventListener("click", () => control.dataset.zoom ? viewport.zoom(Number(control.dataset.zoom)) : viewport.fit());
}
await change(graph.focus, graph.open().then(() => start.column && graph.trace(start.column)), showSubject);
