// Panning and zooming an SVG, by mouse, touch and keyboard.

const STEP = 60, SLOP = 5, SMALLEST = 0.15, LARGEST = 2;
const KEYS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

export class Viewport {
  x = 0; y = 0; scale = 1;
  // By id, where each finger, pen or mouse that is down was last.
  pointers = new Map();

  constructor(canvas) {
    [this.canvas, this.stage] = [canvas, canvas.firstElementChild];
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      const { x, y } = this.placeOf(event);
      this.zoom(Math.exp(-event.deltaY * (event.ctrlKey ? 0.01 : 0.0015)), x, y);
    }, { passive: false });
    canvas.addEventListener("pointerdown", (event) => event.button || event.target.matches("input") || this.pointers.set(event.pointerId, this.placeOf(event)));
    canvas.addEventListener("pointermove", (event) => this.pointers.has(event.pointerId) && this.drag(event));
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, (event) => this.pointers.delete(event.pointerId));
    canvas.addEventListener("dragstart", (event) => event.preventDefault());
    canvas.addEventListener("keydown", (event) => {
      if (event.target.matches("input")) return;
      if (event.key in KEYS) this.move(...KEYS[event.key].map((sign) => sign * STEP));
      else if ("+=-".includes(event.key) && !event.ctrlKey && !event.metaKey) this.zoom(event.key === "-" ? 0.8 : 1.25);
      else return;
      event.preventDefault();
    });
    canvas.addEventListener("focusin", ({ target }) => target !== canvas && target.matches(":focus-visible") && this.reveal(target));
  }

  placeOf(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top };
  }

  // One pointer pans. Two also zoom, so that what lies between them stays there.
  drag(event) {
    const id = event.pointerId, last = this.pointers.get(id), now = this.placeOf(event);
    const other = [...this.pointers].find(([otherId]) => otherId !== id)?.[1], distance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
    // A press that hardly moves is a click on what it began on. Capturing it would take that away.
    if (!other && !this.canvas.hasPointerCapture(id) && distance(now, last) < SLOP) return;
    this.canvas.setPointerCapture(id);
    this.pointers.set(id, now);
    this.move((now.x - last.x) / this.pointers.size, (now.y - last.y) / this.pointers.size);
    if (other) this.zoom(Math.max(SLOP, distance(now, other)) / Math.max(SLOP, distance(last, other)), (now.x + other.x) / 2, (now.y + other.y) / 2);
  }

  move(x, y) {
    [this.x, this.y] = [this.x + x, this.y + y];
    this.stage.setAttribute("transform", `translate(${this.x} ${this.y}) scale(${this.scale})`);
  }

  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const wanted = this.scale * factor, smallest = wanted < SMALLEST ? Math.min(SMALLEST, this.scale, this.scaleFor(this.stage.getBBox())) : 0;
    const change = Math.min(LARGEST, Math.max(smallest, wanted)) / this.scale;
    this.scale *= change;
    this.move((x - this.x) * (1 - change), (y - this.y) * (1 - change));
  }

  scaleFor(area) {
    return Math.min(1, (this.canvas.clientWidth - 56) / area.width, (this.canvas.clientHeight - 96) / area.height);
  }

  // All of `area`, if that takes no smaller a scale than `least`; otherwise the neighbourhood of `point`.
  fit({ least = 0, area = this.stage.getBBox(), point = null } = {}) {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    this.scale = Math.max(least, this.scaleFor(area));
    const centre = (start, size, room, wanted) => {
      const half = (room / 2 - 28) / this.scale;
      return size <= 2 * half || !point ? start + size / 2 : Math.min(Math.max(wanted, start + half), start + size - half);
    };
    this.x = width / 2 - centre(area.x, area.width, width, point?.x) * this.scale;
    this.y = height / 2 - centre(area.y, area.height, height, point?.y) * this.scale;
    this.move(0, 0);
  }

  // If it is larger than the window, its top left part.
  reveal(element) {
    const inner = element.getBoundingClientRect(), outer = this.canvas.getBoundingClientRect();
    const shift = (before, after) => Math.max(24 - before, Math.min(0, after - 24));
    this.move(shift(inner.left - outer.left, outer.right - inner.right), shift(inner.top - outer.top, outer.bottom - inner.bottom));
  }
}
