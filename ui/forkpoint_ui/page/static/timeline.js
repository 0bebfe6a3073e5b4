// Draws the rows that are in view, and owns the selection so that a key shows its effect at once.
const HEIGHT = 28;
const SLIM = 19;
const DETAIL = 16;
const LANE = 14;
const NARROWEST_LANE = 5;
const LANES_SHARE = 0.15;
const PLAY_PAUSE = 900;
const SVG = "http://www.w3.org/2000/svg";

function element(name, className, text) {
  const made = document.createElement(name);
  made.className = className;
  if (text) made.textContent = text;
  return made;
}

function shape(name, attributes, ...children) {
  const made = document.createElementNS(SVG, name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

function heightOf(row) {
  if (row.detail) return HEIGHT + DETAIL;
  return row.look === "quiet" || (row.look === "branch" && row.open) ? SLIM : HEIGHT;
}

function lanes(row, spacing) {
  const x = (lane) => 12 + lane * spacing;
  const line = (lane, d) => shape("path", { d, class: `lane l${lane % 4}` });
  const height = heightOf(row);
  const [middle, own] = [Math.min(height, HEIGHT) / 2, x(row.lane)];
  const parts = [];
  for (let lane = 0; lane < row.lane; lane++) {
    if (row.passing & (1 << lane)) parts.push(line(lane, `M${x(lane)} 0V${height}`));
  }
  if (row.opens) parts.push(line(row.lane, `M${x(row.lane - 1)} 0Q${x(row.lane - 1)} ${middle} ${own} ${middle}`));
  else if (row.parent || row.lane) parts.push(line(row.lane, `M${own} 0V${middle}`));
  if (row.passing & (1 << row.lane)) parts.push(line(row.lane, `M${own} ${middle}V${height}`));
  const dot = { class: `dot l${row.lane % 4} ${row.look}` };
  const radius = { quiet: 2, loop: 2, branch: row.open ? 0 : 4 }[row.look] ?? 4;
  if (row.look === "action") parts.push(shape("path", { ...dot, d: `M${own} ${middle - 6}l6 6-6 6-6-6z` }));
  else if (row.look === "group" || row.look === "batch") {
    parts.push(shape("rect", { ...dot, x: own - 4, y: middle - 4, width: 8, height: 8, rx: 1.5 }));
  } else parts.push(shape("circle", { ...dot, cx: own, cy: middle, r: radius }));
  return shape("svg", { width: own + 8, height }, ...parts);
}

class Timeline {
  constructor(parent) {
    this.root = parent.appendChild(element("div", "fp timeline"));
    this.charts = this.root.appendChild(element("div", "charts"));
    this.view = this.root.appendChild(element("div", "rows"));
    this.space = this.view.appendChild(element("div", "space"));
    Object.assign(this.view, { role: "tree", ariaLabel: "Steps", tabIndex: 0 });
    this.rows = [];
    this.tops = [0];
    this.drawn = new Map();
    this.view.addEventListener("scroll", () => this.draw());
    // The pane may have had no height yet when the selection came.
    new ResizeObserver(() => this.show(!this.hasScrolled)).observe(this.view);
    this.view.addEventListener("click", (event) => {
      const place = event.target.closest("[data-place]")?.dataset.place;
      const row = this.rows[place];
      if (!row) return;
      if (event.target.closest(".fold") || !row.id) this.toggle(row);
      else if (event.shiftKey) window.forkpoint.send("baseline", row.id);
      else this.choose(Number(place));
    });
    this.view.addEventListener("dblclick", (event) => {
      const row = this.rows[event.target.closest(".row")?.dataset.place];
      if (row?.fold && !event.target.closest(".fold")) this.toggle(row);
    });
  }

  update({ columns, rows, pins, selected, moves }) {
    // Rows may come or go above the selection, as when a search opens a fold. The user's own fold stays put.
    const offset = this.tops[this.place] - this.view.scrollTop;
    const keepsPlace = rows !== this.source && !this.isToggling && offset >= 0 && offset < this.view.clientHeight;
    if (rows !== this.source) {
      [this.source, this.isToggling] = [rows, false];
      this.rows = JSON.parse(rows).map((cells) => Object.fromEntries(columns.map((name, n) => [name, cells[n]])));
      this.places = new Map(this.rows.flatMap((row, place) => (row.id ? [[row.id, place]] : [])));
      this.children = new Map(this.rows.filter((row) => row.id && !row.opens).map((row) => [row.parent, row.id]));
      this.tops = [0];
      for (const row of this.rows) this.tops.push(this.tops.at(-1) + heightOf(row));
      this.widest = this.rows.reduce((most, row) => Math.max(most, row.lane), 1);
      this.space.style.height = `${this.tops.at(-1)}px`;
      this.spacing = null;
    }
    this.pins = pins;
    const hasMoved = moves !== this.moves;
    this.moves = moves;
    if (hasMoved) this.setPlaying(null);
    if (hasMoved || !this.places.has(this.selected)) this.selected = selected;
    this.place = this.placeOf(this.selected);
    // The selection was inside the fold that has just closed.
    if (this.place === undefined) this.choose(this.rows.findIndex((row) => row.id && row.fold === this.closed));
    if (keepsPlace && !hasMoved) this.view.scrollTop = this.tops[this.place] - offset;
    this.show(hasMoved);
  }

  // The steps of a subagent that was forked inside appear on both branches.
  placeOf(id) {
    const same = this.rows.flatMap((row, place) => (id && row.id === id ? [place] : []));
    const distance = (place) => Math.abs(place - (this.place ?? Infinity));
    return same.reduce((best, place) => (distance(place) <= distance(best) ? place : best), same[0]);
  }

  toggle(row) {
    [this.closed, this.isToggling] = [row.fold, true];
    window.forkpoint.send(row.open ? "refold" : "unfold", row.fold);
  }

  choose(place, isPlaying) {
    if (!isPlaying) this.setPlaying(null);
    const row = this.rows[place];
    if (!row || place === this.place) return;
    [this.selected, this.place] = [row.id, place];
    this.show(true);
    window.forkpoint.send("select", row.id);
  }

  show(scrolls) {
    const { scrollTop, clientHeight } = this.view;
    if (scrolls && clientHeight && this.place !== undefined) {
      const [top, bottom] = this.tops.slice(this.place, this.place + 2);
      this.view.scrollTop = Math.min(Math.max(scrollTop, bottom + HEIGHT - clientHeight), top - HEIGHT);
      this.hasScrolled = true;
    }
    this.draw();
    this.chart();
  }

  placeAt(y) {
    let [low, high] = [0, this.rows.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.tops[middle] <= y) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  draw() {
    const { scrollTop, clientHeight, clientWidth } = this.view;
    const spacing = Math.max(Math.min(Math.floor((clientWidth * LANES_SHARE) / this.widest), LANE), NARROWEST_LANE);
    if (spacing !== this.spacing) {
      this.spacing = spacing;
      this.space.replaceChildren();
      this.drawn.clear();
    }
    const first = Math.max(this.placeAt(scrollTop) - 4, 0);
    const end = Math.min(this.placeAt(scrollTop + clientHeight) + 5, this.rows.length);
    for (const [place, line] of this.drawn) {
      if (place < first || place >= end) this.drawn.delete(place) && line.remove();
    }
    for (let place = first; place < end; place++) {
      if (!this.drawn.has(place)) this.drawn.set(place, this.space.appendChild(this.line(this.rows[place], place)));
      this.drawn.get(place).ariaSelected = place === this.place;
    }
  }

  line(row, place) {
    const line = element("div", `${row.id ? "row" : "heading"} as-${row.look} ${row.hit ? "hit" : ""}`);
    const title = [row.node, row.summary, row.detail, row.time].filter(Boolean).join("\n");
    Object.assign(line, { role: "treeitem", title, ariaLevel: row.lane + 1 });
    Object.assign(line.dataset, { id: row.id, place });
    Object.assign(line.style, { top: `${this.tops[place]}px`, height: `${heightOf(row)}px` });
    const [text, main] = [element("div", "text"), element("div", "main")];
    main.append(element("span", "node", row.node), element("span", "summary", row.summary));
    if (row.fold) {
      line.ariaExpanded = Boolean(row.open);
      const fold = element("button", "fold", row.open ? "▾" : "▸");
      Object.assign(fold, { title: `${row.open ? "Close" : "Open"} (X)`, tabIndex: -1 });
      if (row.look === "input") main.append(fold);
      else main.prepend(fold);
    }
    for (const [kind, label, hint] of row.badges) {
      main.append(Object.assign(element("span", `badge ${kind}`, label), { title: hint || label }));
    }
    for (const [value] of row.pinned) main.append(element("span", "pinned", value));
    main.append(element("span", "time", row.look === "input" && !row.lane ? row.time : row.took));
    text.append(main, ...(row.detail ? [element("div", "detail", row.detail)] : []));
    line.append(lanes(row, this.spacing), text);
    return line;
  }

  branch() {
    const row = (id) => this.rows[this.places.get(id)];
    const ids = new Set();
    for (let id = this.selected; row(id) && !ids.has(id); id = row(id).parent) ids.add(id);
    const whole = new Set([...ids].reverse());
    for (let id = this.children.get(this.selected); id && !whole.has(id); id = this.children.get(id)) whole.add(id);
    return [...whole].map(row);
  }

  chart() {
    const branch = this.pins.length ? this.branch() : [];
    const here = branch.findIndex((row) => row.id === this.selected);
    this.charts.replaceChildren(...this.pins.map((pin, n) => {
      const points = branch.map((row, x) => [x, row.pinned[n]?.[1]]).filter(([, y]) => typeof y === "number");
      const low = points.reduce((least, [, y]) => Math.min(least, y), Infinity);
      const range = points.reduce((most, [, y]) => Math.max(most, y - low), 0) || 1;
      const at = (x) => 3 + (x / Math.max(branch.length - 1, 1)) * 154;
      const d = points.map(([x, y], i) => `${i ? "L" : "M"}${at(x).toFixed(1)} ${(21 - ((y - low) / range) * 18).toFixed(1)}`);
      const marks = [shape("path", { d: d.join(""), class: "lane l0" }), shape("path", { d: `M${at(here)} 0V24`, class: "now" })];
      const remove = Object.assign(element("button", "quiet", "×"), { title: "Unpin" });
      Object.assign(remove.dataset, { act: "pin", arg: pin });
      const chart = element("div", "chart");
      chart.append(element("code", "", pin), element("b", "", branch[here]?.pinned[n]?.[0]));
      chart.append(...(points.length ? [shape("svg", { width: 160, height: 24 }, ...marks)] : []), remove);
      return chart;
    }));
  }

  setPlaying(timer) {
    clearInterval(this.playing);
    this.playing = timer;
    this.root.classList.toggle("playing", Boolean(timer));
  }

  play() {
    if (this.playing) return this.setPlaying(null);
    const ids = this.branch().map((row) => row.id);
    const advance = () => this.choose(this.places.get(ids.shift()), ids.length > 0);
    this.setPlaying(setInterval(advance, PLAY_PAUSE));
    advance();
  }

  // The nearest row that can be selected, looking from a place in one direction and then in the other.
  nearest(from, direction) {
    const start = Math.min(Math.max(from, 0), this.rows.length - 1);
    for (const step of [direction, -direction]) {
      for (let place = start; this.rows[place]; place += step) if (this.rows[place].id) return place;
    }
  }

  takeKey(key) {
    const { place } = this;
    const row = this.rows[place];
    if (!row || !this.root.isConnected) return false;
    const [top, page] = [this.tops[place], this.view.clientHeight - HEIGHT];
    const [up, down] = [() => this.nearest(place - 1, -1), () => this.nearest(place + 1, 1)];
    const targets = {
      ArrowUp: up, k: up, ArrowDown: down, j: down,
      Home: () => this.nearest(0, 1), End: () => this.nearest(Infinity, -1),
      ArrowLeft: () => this.placeOf(row.parent), ArrowRight: () => this.placeOf(this.children.get(row.id)),
      PageUp: () => this.nearest(this.placeAt(top - page), -1), PageDown: () => this.nearest(this.placeAt(top + page), 1),
    };
    const isOwnFold = row.fold && !(row.look === "input" && row.within);
    if (key === "x" && (row.fold || row.within)) this.toggle(isOwnFold ? row : { fold: row.within, open: true });
    else if (key === "Escape" && this.playing) this.setPlaying(null);
    else if (key in targets) this.choose(targets[key]());
    else return false;
    return true;
  }
}

export default function ({ data, parentElement }) {
  const page = (window.forkpoint ??= {});
  if (page.timeline?.root.parentNode !== parentElement) page.timeline = new Timeline(parentElement);
  page.timeline.update(JSON.parse(new TextDecoder().decode(data)));
}
