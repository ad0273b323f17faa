// From what has been fetched to what is drawn, and where: boxes, folds, and the edges of tables and of columns.

import { HEAD, ROW, WIDTH, rowTop } from "./drawing.js";
import { SIDES, pairKey } from "./graph.js";
import { layOut } from "./layout.js";

const FOLD = 30, FEW_COLUMNS = 12;
const between = (near, far, side) => side === "upstream" ? { from: far, to: near } : { from: near, to: far };

// Sets what a box holds, and so its height. A column on the path has a row even if the list leaves it out.
function fill(box, onPath) {
  const list = box.isOpen ? box.list : null, listed = list?.columns ?? [], urns = new Set(listed.map(({ urn }) => urn));
  box.rows = [...listed, ...onPath.filter(({ urn }) => !urns.has(urn))];
  box.hasFinder = list?.total > FEW_COLUMNS;
  box.unlisted = list ? Math.max(0, list.matching - list.fetched) : 0;
  box.note = !list || list.matching ? null : list.total ? `None of ${list.total.toLocaleString("en")} matches` : `No ${box.columnNoun}s are known`;
  const rows = box.rows.length + !!(box.note || box.unlisted);
  box.height = rows ? rowTop(box, rows) + 4 : HEAD;
}

export class Scene {
  constructor(graph) {
    const { path } = graph;
    this.graph = graph;
    this.links = new Map([...graph.links, ...path.links]);
    this.onPath = Map.groupBy(path.columns.keys(), (urn) => graph.boxOf(urn));
    const ends = [...this.links.values()].flatMap(({ from, to }) => [from, to]);
    this.boxes = [...new Set([graph.focus, ...ends, ...this.onPath.keys()])].filter(Boolean);
    this.jobs = this.boxes.filter((box) => box.icon === "job");
    const lit = new Set([...this.onPath.keys(), ...[...path.links.values()].map((link) => link.to)]);
    for (const box of this.boxes) {
      fill(box, (this.onPath.get(box) ?? []).map((urn) => path.columns.get(urn)));
      box.isFaded = !!path.chosen && !lit.has(box);
    }
    this.folds = [...this.columnFolds(), ...this.tableFolds()];
    this.implied = this.impliedLinks();
    const edges = [...this.links.values(), ...this.implied.values(), ...this.folds.map((fold) => fold.link)];
    layOut([...this.boxes, ...this.folds], edges, WIDTH);
    this.places = new Map(this.boxes.flatMap((box) => box.rows.map(({ urn }, n) => [urn, { box, y: box.y + rowTop(box, n) + ROW / 2 }])));
  }

  fold(box, side, count, fan = null) {
    const fold = { box, side, count, fan, column: this.graph.path.columns.get(fan?.urn), height: FOLD, comesLast: true };
    return Object.assign(fold, { link: between(box, fold, side) });
  }

  columnFolds() {
    const folded = [...this.graph.path.fans.values()].filter((fan) => fan.shown < fan.total && this.graph.boxOf(fan.urn));
    return folded.map((fan) => this.fold(this.graph.boxOf(fan.urn), fan.side, fan.total - fan.shown, fan));
  }

  // A side that was never unfolded gets a number on its box instead.
  tableFolds() {
    const links = [...this.links.values()];
    const shown = { upstream: Map.groupBy(links, (link) => link.to), downstream: Map.groupBy(links, (link) => link.from) };
    return this.boxes.flatMap((box) => {
      const left = SIDES.map((side) => [side, box[side] - (shown[side].get(box)?.length ?? 0)]).filter(([side, count]) => count > 0 && box.fetched[side] < box[side]);
      box.unfoldable = left.filter(([side]) => !box.fetched[side]);
      return left.filter(([side]) => box.fetched[side]).map(([side, count]) => this.fold(box, side, count));
    });
  }

  // Column lineage can join two tables that no table lineage does, directly or through a job.
  impliedLinks() {
    const pairs = [...this.graph.path.edges.values()].map((edge) => [this.graph.boxOf(edge.from), this.graph.boxOf(edge.to)]);
    const apart = pairs.filter(([from, to]) => from && to && from !== to && !this.link(from, to) && !this.jobBetween(from, to));
    return new Map(apart.map(([from, to]) => [pairKey(from.urn, to.urn), { from, to }]));
  }

  link(from, to) {
    return this.links.get(pairKey(from.urn, to.urn));
  }

  jobBetween(from, to) {
    return this.jobs.find((job) => this.link(from, job) && this.link(job, to));
  }

  lanesBetween(from, to) {
    const direct = this.link(from, to) ?? this.implied.get(pairKey(from.urn, to.urn)), job = !direct && this.jobBetween(from, to);
    return job ? [...this.link(from, job).lanes, { x: job.x, y: job.y + HEAD - 10 }, ...this.link(job, to).lanes] : direct?.lanes ?? [];
  }

  // Each has the points at its two ends, the lanes between them, and how it looks.
  edges() {
    const { path, columnEdges } = this.graph, faded = path.chosen ? "faded" : "";
    const line = ({ from, to, lanes }, look, heightAt = () => undefined) => {
      const y = (item) => heightAt(item) ?? item.y + Math.min(item.height, HEAD) / 2;
      return { from: [from.x + WIDTH, y(from)], to: [to.x, y(to)], lanes, look };
    };
    const ofColumns = [...new Map([...columnEdges, ...path.edges])].flatMap(([key, edge]) => {
      const [from, to] = [this.places.get(edge.from), this.places.get(edge.to)];
      if (!from || !to) return [];
      const look = `fine ${path.edges.has(key) ? "on-path" : faded} ${edge.stop ? "stops" : ""}`;
      return [{ from: [from.box.x + WIDTH, from.y], to: [to.box.x, to.y], lanes: this.lanesBetween(from.box, to.box), look, stop: edge.stop }];
    });
    const toFolds = this.folds.map(({ box, fan, link }) => fan ? line(link, "folded", (item) => item === box ? this.places.get(fan.urn).y : undefined) : line(link, faded));
    return [...[...this.links.values()].map((link) => line(link, faded)), ...toFolds, ...ofColumns];
  }

  // What should come into view, and the point that must if not all of it can: the path and its start, or all and the focus.
  subject() {
    const { focus, path } = this.graph, start = this.places.get(path.chosen);
    if (!start) return { point: { x: focus.x + WIDTH / 2, y: focus.y + HEAD / 2 } };
    const items = [...this.boxes.filter((box) => !box.isFaded), ...this.folds.filter((fold) => fold.fan)];
    const [x, y] = ["x", "y"].map((axis) => Math.min(...items.map((item) => item[axis])));
    const [right, bottom] = [(item) => item.x + WIDTH, (item) => item.y + item.height].map((end) => Math.max(...items.map(end)));
    return { area: { x, y, width: right - x, height: bottom - y }, point: { x: start.box.x + WIDTH / 2, y: start.y } };
  }
}
