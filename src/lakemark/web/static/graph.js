// What the lineage page has fetched: the boxes that are unfolded, their columns, and the path of the traced column.

export const SIDES = ["upstream", "downstream"];
const FIRST = 6, NEXT = 12, FIRST_COLUMNS = 20, AT_ONCE = 100;

export const pairKey = (from, to) => JSON.stringify([from, to]);
// Each opening doubles what is shown, so that a long list takes few.
const step = (shown) => Math.min(AT_ONCE, Math.max(NEXT, shown));
const emptyPath = (chosen) => ({ chosen, columns: new Map(), edges: new Map(), links: new Map(), fans: new Map() });

export class Graph {
  boxes = new Map();
  links = new Map();
  columnEdges = new Map();
  path = emptyPath(null);

  constructor(focus, asOf) {
    this.moment = asOf === null ? {} : { as_of: asOf };
    this.focus = Object.assign(this.add(focus), { isFocus: true });
  }

  async ask(what, params) {
    const response = await fetch(`/ui/lineage/${what}?${new URLSearchParams({ ...params, ...this.moment })}`);
    if (!response.ok) throw new Error(`The server answered ${response.status}.`);
    return response.json();
  }

  add(facts) {
    if (!this.boxes.has(facts.urn)) this.boxes.set(facts.urn, { ...facts, fetched: { upstream: 0, downstream: 0 }, isOpen: false });
    return this.boxes.get(facts.urn);
  }

  // Two hops each way, where that stays small.
  async open() {
    await Promise.all(SIDES.filter((side) => this.focus[side]).map(async (side) => {
      const near = (await this.unfold(this.focus, side)).filter((box) => box[side]);
      if (near.reduce((sum, box) => sum + box[side], 0) <= NEXT) for (const box of near) await this.unfold(box, side);
    }));
  }

  async unfold(box, side) {
    const start = box.fetched[side], count = start ? step(start) : box[side] <= FIRST + 1 ? FIRST + 1 : FIRST;
    const found = (await this.ask("neighbours", { urn: box.urn, side, start, count })).map((facts) => this.add(facts));
    box.fetched[side] = found.length ? start + found.length : box[side];
    const keys = found.map((other) => {
      const [from, to] = side === "upstream" ? [other, box] : [box, other], key = pairKey(from.urn, to.urn);
      this.links.set(key, { from, to });
      return key;
    });
    // The path may have shown all of these already.
    return box.fetched[side] < box[side] && keys.every((key) => this.path.links.has(key)) ? this.unfold(box, side) : found;
  }

  async toggle(box) {
    if (!box.list) await this.find(box, "");
    box.isOpen = !box.isOpen;
  }

  async find(box, find) {
    box.sought = find;
    const found = await this.columns(box, { find, start: 0, count: FIRST_COLUMNS });
    if (box.sought === find) box.list = { ...found, find, fetched: FIRST_COLUMNS };
  }

  // Gives the first of those that it adds.
  async listMore(box) {
    const { list } = box, start = list.fetched, count = step(start);
    const { columns } = await this.columns(box, { find: list.find, start, count });
    if (list.fetched === start) Object.assign(list, { columns: [...list.columns, ...columns], fetched: start + count });
    return columns[0];
  }

  async columns(box, params) {
    const { edges, ...found } = await this.ask("columns", { urn: box.urn, ...params });
    for (const edge of edges) this.columnEdges.set(pairKey(edge.from, edge.to), edge);
    return found;
  }

  // Tracing the same column again ends the trace.
  async trace(urn) {
    const found = urn === this.path.chosen ? null : await this.ask("path", { urn });
    this.path = emptyPath(found?.start ?? null);
    if (!found) return;
    this.extend(this.path, found);
    for (const box of this.boxes.values()) box.isOpen &&= box.list.columns.length <= NEXT;
  }

  async traceOn({ urn, side, shown }) {
    const { path } = this;
    this.extend(path, await this.ask("path", { urn, side, start: shown, count: step(shown) }));
  }

  extend(path, found) {
    for (const facts of found.boxes) this.add(facts);
    for (const column of found.columns) path.columns.set(column.urn, column);
    for (const edge of found.edges) path.edges.set(pairKey(edge.from, edge.to), edge);
    for (const { from, to } of found.links) path.links.set(pairKey(from, to), { from: this.boxes.get(from), to: this.boxes.get(to) });
    for (const fan of found.fans) {
      const key = pairKey(fan.urn, fan.side);
      path.fans.set(key, { ...fan, shown: Math.max(fan.shown, path.fans.get(key)?.shown ?? 0) });
    }
  }

  boxOf(columnUrn) {
    return this.boxes.get(this.path.columns.get(columnUrn)?.table);
  }
}
