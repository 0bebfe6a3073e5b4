// Shows the graph that Streamlit has laid out: zooms, pans, and draws the marks that Python chose.
const SMALLEST = 11.05 / 12; // No text in diagram.css is under 12 units, and none may be under 11 px.
const LARGEST = 3;
const LARGEST_FIT = 1.15;
const LARGEST_FULL_FIT = 1.8;
const ZOOM_STEP = 1.25;
const MARGIN = 28;
const DRAG_AFTER = 4;
const FOLLOWED = 4;
const NO_MARKS = JSON.stringify({ looks: {}, visits: {}, follow: [], caption: [] });
const MAP = { width: 150, height: 64, after: 1.3 };

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function add(parent, name, attributes = {}, text = "") {
  const child = parent.appendChild(document.createElementNS(parent.namespaceURI, name));
  for (const [key, value] of Object.entries(attributes)) child.setAttribute(key, value);
  child.textContent = text;
  return child;
}

// From the outline's own points, since a hidden pane cannot be measured.
function boundsOf(group) {
  const outline = group.querySelector("path, polygon, ellipse");
  if (outline.matches("ellipse")) {
    const [x, y, r] = ["cx", "cy", "rx"].map((name) => Number(outline.getAttribute(name)));
    return { left: x - r, right: x + r, top: y - r, bottom: y + r };
  }
  const numbers = (outline.getAttribute("d") ?? outline.getAttribute("points")).match(/-?[\d.]+/g).map(Number);
  const [xs, ys] = [0, 1].map((axis) => numbers.filter((_, n) => n % 2 === axis));
  return { left: Math.min(...xs), right: Math.max(...xs), top: Math.min(...ys), bottom: Math.max(...ys) };
}

function badge(parent, look, x, y, text) {
  const group = add(parent, "g", { class: look, transform: `translate(${x} ${y})` });
  const width = Math.max(16, 7 * text.length + 7);
  add(group, "rect", { x: -width / 2, y: -8, width, height: 16, rx: 8 });
  add(group, "text", { y: 4, "text-anchor": "middle" }, text);
  return group;
}

class Diagram {
  constructor(page) {
    this.page = page;
    this.root = Object.assign(document.createElement("div"), { className: "fp diagram" });
    const strip = add(this.root, "div", { class: "strip line" });
    this.caption = add(strip, "span", { class: "grow" });
    const button = (text, label, key, action) => {
      const made = add(strip, "button", { type: "button", "aria-label": label, title: `${label} (${key.toUpperCase()})`, "data-key": key }, text);
      made.onclick = action;
      return made;
    };
    this.out = button("−", "Zoom out", "-", () => this.zoom(1 / ZOOM_STEP));
    button("+", "Zoom in", "+", () => this.zoom(ZOOM_STEP));
    button("", "Zoom in", "=", () => this.zoom(ZOOM_STEP)).className = "unseen";
    button("Fit", "Fit", "0", () => this.fit());
    this.full = button("", "Fullscreen", "z", () => this.fill(!this.root.popover));
    this.full.className = "full";
    this.leave = button("", "Leave fullscreen", "", () => this.fill(false));
    this.leave.className = "unseen";
    this.view = add(this.root, "div", { class: "view", role: "figure", "aria-label": "The graph" });
    this.map = add(this.root, "div", { class: "map unseen", "aria-hidden": true });
    this.listen();
  }

  listen() {
    const { view, map } = this;
    new ResizeObserver(() => this.resize()).observe(view);
    new MutationObserver(() => this.update()).observe(document.body, { childList: true, subtree: true });
    view.addEventListener("scroll", () => this.frameMap());
    view.addEventListener("wheel", (event) => {
      if (event.ctrlKey || event.metaKey) this.zoom(Math.exp(-clamp(event.deltaY, -25, 25) / 100), event);
      else if (view.scrollHeight <= view.clientHeight) view.scrollLeft += event.deltaY + event.deltaX;
      else return;
      event.preventDefault();
    }, { passive: false });
    let grip;
    view.addEventListener("pointerdown", ({ clientX, clientY, target, button, pointerType }) => {
      const drags = button === 0 && pointerType !== "touch";
      grip = { x: clientX, y: clientY, left: view.scrollLeft, top: view.scrollTop, target, drags };
    });
    view.addEventListener("pointermove", ({ clientX, clientY, buttons, pointerId }) => {
      if (!grip?.drags || !buttons) return;
      grip.moved ||= Math.hypot(clientX - grip.x, clientY - grip.y) > DRAG_AFTER;
      if (!grip.moved) return;
      view.setPointerCapture(pointerId);
      view.scrollTo(grip.left + grip.x - clientX, grip.top + grip.y - clientY);
    });
    view.addEventListener("click", ({ target }) => grip?.moved || this.click(target));
    document.addEventListener("pointerup", () => grip && (grip.drags = false));
    map.onpointerdown = map.onpointermove = ({ clientX, clientY, buttons, pointerId }) => {
      if (!buttons) return;
      map.setPointerCapture(pointerId);
      const { left, top, width, height } = map.getBoundingClientRect();
      view.scrollLeft = ((clientX - left) / width) * view.scrollWidth - view.clientWidth / 2;
      view.scrollTop = ((clientY - top) / height) * view.scrollHeight - view.clientHeight / 2;
    };
  }

  click(target) {
    const search = target.closest(".taken")?.dataset.search;
    if (search) return this.page.send("filter", search);
    const id = target.closest("[data-id]")?.dataset.id;
    const shape = this.shown?.shapes[id];
    if (!shape) return;
    this.clicked = shape.key;
    if (target.closest(".toggle")) return this.page.send(shape.box === "open" ? "close_box" : "open_box", shape.key);
    if (shape.box === "closed" && this.root.popover) return this.page.send("open_box", shape.key);
    this.fill(false);
    this.page.send("node", shape.key);
  }

  update() {
    const isNew = this.data.layout !== this.shown?.layout;
    if (isNew) {
      const laidOut = document.querySelector(`.st-key-${this.data.layout} svg:has(> .graph)`);
      if (!laidOut) return;
      this.adopt(laidOut);
    }
    this.shown = this.data;
    const marks = [...document.querySelectorAll(".fp [data-marks]")].at(-1)?.dataset.marks ?? NO_MARKS;
    if (isNew || marks !== this.marked) this.mark(JSON.parse((this.marked = marks)));
    if (isNew || this.data.taken !== this.taken) this.weigh((this.taken = this.data.taken) ?? []);
    if (isNew) this.resize();
  }

  adopt(laidOut) {
    const isSameGraph = this.shown?.graph === this.data.graph;
    this.shown = this.data;
    this.plain = laidOut.cloneNode(true);
    // Graphviz gives each element its internal id as a tooltip.
    for (const title of this.plain.querySelectorAll("title")) title.remove();
    this.svg = this.plain.cloneNode(true);
    this.size = this.plain.viewBox.baseVal;
    this.parts = new Map();
    for (const part of this.svg.querySelectorAll("[id]")) {
      this.parts.set((part.dataset.id = part.id), part);
      part.removeAttribute("id");
    }
    const graph = this.svg.querySelector(".graph");
    this.overlay = add(graph, "g", { class: "overlay" });
    this.traffic = add(graph, "g", { class: "traffic" });
    for (const [id, { title, box }] of Object.entries(this.shown.shapes)) {
      const part = this.parts.get(id);
      part.looks = box ? [box] : [];
      add(part, "title", {}, title);
      if (!box) continue;
      const { left, top } = boundsOf(part);
      const toggle = badge(graph, "toggle", left + 1, top + 1, box === "open" ? "−" : "+");
      toggle.dataset.id = id;
      add(toggle, "title", {}, `${box === "open" ? "Close" : "Open"} ${title}`);
    }
    this.view.replaceChildren(this.svg);
    if (!isSameGraph) this.scale = this.clicked = null;
  }

  mark({ looks, visits, follow, caption }) {
    const lookOf = new Map([...this.parts].map(([id, part]) => [id, [...(part.looks ?? [])]]));
    for (const [look, ids] of Object.entries(looks)) for (const id of ids) lookOf.get(id)?.push(look);
    this.overlay.replaceChildren();
    for (const [id, own] of lookOf) {
      const part = this.parts.get(id);
      part.dataset.look = own.join(" ");
      if (!this.shown.shapes[id]) continue;
      const { left, right, top, bottom } = (part.bounds ??= boundsOf(part));
      const marks = add(this.overlay, "g", { "data-id": id });
      if (visits[id]) add(badge(marks, "visits", right - 3, top, String(visits[id])), "title", {}, "Visits so far");
      if (own.includes("fails")) add(badge(marks, "failure", right - 3, bottom, "!"), "title", {}, "This branch fails here");
      for (const [look, x] of [["before", left], ["after", right]]) {
        if (own.includes(look)) add(add(marks, "circle", { class: "stop", cx: x, cy: (top + bottom) / 2, r: 5 }), "title", {}, `Pause ${look}`);
      }
    }
    this.caption.replaceChildren();
    for (const [look, text] of caption) add(this.caption, "span", { "data-look": look }, text);
    this.caption.title = caption.map(([, text]) => text).join("\n");
    this.drawMap();
    // The user's own panning stands until the selection moves.
    const step = follow.length ? this.caption.title : this.step;
    this.followed = follow;
    if (step === this.step) return;
    [this.step, this.clicked] = [step, null];
    this.follow();
  }

  // How often each edge was taken: as its width, and as a number at its middle.
  weigh(taken) {
    const most = Math.max(...taken.map(([, times]) => times));
    this.svg.classList.toggle("weighed", taken.length > 0);
    this.traffic.replaceChildren();
    for (const part of this.parts.values()) part.style.removeProperty("--share");
    for (const [id, times, search] of taken) {
      const edge = this.parts.get(id);
      const path = edge?.querySelector("path");
      if (!path) continue;
      edge.style.setProperty("--share", Math.sqrt(times / most));
      const { x, y } = path.getPointAtLength(path.getTotalLength() / 2);
      const text = times.toLocaleString("en");
      const count = badge(this.traffic, "taken", x, y, text);
      count.dataset.search = search;
      add(count, "title", {}, `Times taken: ${text}. Click to list the threads that took it`);
    }
  }

  // Keeps in view what was clicked last, or else the selection, or else the start.
  follow() {
    const ids = Object.keys(this.shown.shapes);
    const clicked = ids.filter((id) => this.shown.shapes[id].key === this.clicked);
    const wanted = [clicked, this.followed, ids.slice(0, 1)].find((each) => each.length) ?? [];
    for (const id of wanted.slice(0, FOLLOWED).reverse()) this.reveal(this.parts.get(id));
  }

  reveal(part) {
    if (!part) return;
    const [inner, outer] = [part, this.view].map((each) => each.getBoundingClientRect());
    const shift = (start, end) => {
      const margin = clamp((outer[end] - outer[start] - inner[end] + inner[start]) / 2, 0, MARGIN);
      return Math.min(inner[start] - outer[start] - margin, Math.max(inner[end] - outer[end] + margin, 0));
    };
    this.view.scrollBy(shift("left", "right"), shift("top", "bottom"));
  }

  resize() {
    if (!this.svg) return;
    const { offsetWidth, offsetHeight } = this.view;
    const fitting = Math.min((offsetWidth - 2) / this.size.width, (offsetHeight - 2) / this.size.height);
    this.setScale(this.scale ?? clamp(fitting, SMALLEST, this.root.popover ? LARGEST_FULL_FIT : LARGEST_FIT));
    this.follow();
  }

  setScale(scale) {
    this.drawnScale = scale;
    Object.assign(this.svg.style, { width: `${this.size.width * scale}px`, height: `${this.size.height * scale}px` });
    this.out.setAttribute("aria-disabled", scale <= SMALLEST);
    this.frameMap();
  }

  fit() {
    this.scale = null;
    this.resize();
  }

  zoom(factor, pointer) {
    if (!this.svg) return;
    const [view, before] = [this.view, this.svg].map((each) => each.getBoundingClientRect());
    const [x, y] = pointer ? [pointer.clientX, pointer.clientY] : [view.left + view.width / 2, view.top + view.height / 2];
    this.setScale((this.scale = clamp(this.drawnScale * factor, SMALLEST, LARGEST)));
    const after = this.svg.getBoundingClientRect();
    const grown = after.width / before.width;
    this.view.scrollBy(after.left + (x - before.left) * grown - x, after.top + (y - before.top) * grown - y);
  }

  // A popover lies above everything, whatever Streamlit has stacked around the pane.
  fill(isFull) {
    if (isFull === Boolean(this.root.popover) || !this.root.checkVisibility()) return;
    this.root.popover = isFull ? "manual" : null;
    if (isFull) this.root.showPopover();
    this.full.setAttribute("aria-pressed", isFull);
    this.leave.dataset.key = isFull ? "Escape" : "";
    this.fit();
  }

  // All of a graph that does not fit, as blocks without labels.
  drawMap() {
    const { width, height } = this.size;
    const map = document.createElementNS(this.svg.namespaceURI, "svg");
    map.setAttribute("viewBox", `0 0 ${width} ${height}`);
    map.setAttribute("preserveAspectRatio", "none");
    const scale = Math.min(MAP.width / width, MAP.height / height);
    Object.assign(map.style, { width: `${Math.max(width * scale, 24)}px`, height: `${Math.max(height * scale, 14)}px` });
    const blocks = add(map, "g", { transform: this.svg.querySelector(".graph").getAttribute("transform") });
    for (const { bounds, dataset } of this.parts.values()) {
      if (bounds) add(blocks, "rect", { x: bounds.left, y: bounds.top, width: bounds.right - bounds.left, height: bounds.bottom - bounds.top, "data-look": dataset.look });
    }
    this.frame = add(map, "rect", { class: "frame" });
    this.map.replaceChildren(map);
    this.frameMap();
  }

  frameMap() {
    const { scrollLeft, scrollTop, scrollWidth, scrollHeight, clientWidth, clientHeight } = this.view;
    this.map.classList.toggle("unseen", !clientWidth || scrollWidth * scrollHeight < MAP.after * clientWidth * clientHeight);
    const sides = { x: scrollLeft / scrollWidth, y: scrollTop / scrollHeight, width: clientWidth / scrollWidth, height: clientHeight / scrollHeight };
    for (const [name, part] of Object.entries(sides)) this.frame?.setAttribute(name, `${100 * (part || 0)}%`);
  }

  download() {
    if (!this.plain) return;
    const picture = this.plain.cloneNode(true);
    picture.style.background = "white";
    const file = new Blob([new XMLSerializer().serializeToString(picture)], { type: "image/svg+xml" });
    const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: "graph.svg" });
    link.click();
    setTimeout(() => URL.revokeObjectURL(link.href), 10000);
  }
}

export default function ({ data: bytes, parentElement }) {
  const page = (window.forkpoint ??= {});
  const diagram = (page.diagram ??= new Diagram(page));
  diagram.data = JSON.parse(new TextDecoder().decode(bytes));
  if (diagram.root.parentElement !== parentElement) {
    diagram.root.popover = null;
    parentElement.append(diagram.root);
  }
  diagram.update();
}
