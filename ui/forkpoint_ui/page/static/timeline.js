// Draws the rows that are in view, and owns the selection so that a key shows its effect at once.
const HEIGHT = 28;
const LANE = 14;
const WIDEST = 8;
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

function lanes(row) {
  const x = (lane) => 12 + Math.min(lane, WIDEST) * LANE;
  const line = (lane, d) => shape("path", { d, class: `lane l${lane % 4}` });
  const [middle, own] = [HEIGHT / 2, x(row.lane)];
  const parts = [];
  for (let lane = 0; lane < Math.min(row.passing, WIDEST); lane++) parts.push(line(lane, `M${x(lane)} 0V${HEIGHT}`));
  if (row.opens) parts.push(line(row.lane, `M${x(row.lane - 1)} 0Q${x(row.lane - 1)} ${middle} ${own} ${middle}`));
  else if (!row.first) parts.push(line(row.lane, `M${own} 0V${middle}`));
  if (!row.tip) parts.push(line(row.lane, `M${own} ${middle}V${HEIGHT}`));
  const dot = { class: `dot l${row.lane % 4} ${row.look}` };
  if (row.look === "action") parts.push(shape("path", { ...dot, d: `M${own} ${middle - 6}l6 6-6 6-6-6z` }));
  else parts.push(shape("circle", { ...dot, cx: own, cy: middle, r: row.inner ? 3 : 4 }));
  return shape("svg", { width: own + 9, height: HEIGHT }, ...parts);
}

class Timeline {
  constructor(parent) {
    this.root = parent.appendChild(element("div", "fp timeline"));
    this.charts = this.root.appendChild(element("div", "charts"));
    this.view = this.root.appendChild(element("div", "rows"));
    this.space = this.view.appendChild(element("div", "space"));
    Object.assign(this.view, { role: "tree", ariaLabel: "Steps", tabIndex: 0 });
    this.rows = [];
    this.drawn = new Map();
    this.view.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(this.view);
    this.view.addEventListener("click", (event) => {
      const row = event.target.closest(".row");
      if (!row || event.target.closest("[data-act]")) return;
      if (event.shiftKey) window.forkpoint.send("baseline", row.dataset.id);
      else this.choose(this.places.get(row.dataset.id));
    });
  }

  update({ columns, rows, pins, selected, moves }) {
    if (rows !== this.source) {
      this.source = rows;
      this.rows = JSON.parse(rows).map((cells) => Object.fromEntries(columns.map((name, n) => [name, cells[n]])));
      this.places = new Map(this.rows.map((row, place) => [row.id, place]));
      this.children = new Map(this.rows.filter((row) => !row.opens).map((row) => [row.parent, row.id]));
      this.space.style.height = `${this.rows.length * HEIGHT}px`;
      this.space.replaceChildren();
      this.drawn.clear();
    }
    this.pins = pins;
    const hasMoved = moves !== this.moves || !this.places.has(this.selected);
    this.moves = moves;
    if (hasMoved) this.selected = selected;
    this.show(hasMoved);
  }

  choose(place, isPlaying) {
    if (!isPlaying) this.playing = clearInterval(this.playing);
    const row = this.rows[place];
    if (!row || row.id === this.selected) return;
    this.selected = row.id;
    this.show(true);
    window.forkpoint.send("select", row.id);
  }

  show(scrolls) {
    const top = (this.places.get(this.selected) ?? 0) * HEIGHT;
    const { scrollTop, clientHeight } = this.view;
    if (scrolls) this.view.scrollTop = Math.min(Math.max(scrollTop, top + 2 * HEIGHT - clientHeight), top - HEIGHT);
    this.draw();
    this.chart();
  }

  draw() {
    const first = Math.max(Math.floor(this.view.scrollTop / HEIGHT) - 4, 0);
    const end = Math.min(first + Math.ceil(this.view.clientHeight / HEIGHT) + 9, this.rows.length);
    for (const [place, line] of this.drawn) {
      if (place < first || place >= end) this.drawn.delete(place) && line.remove();
    }
    for (let place = first; place < end; place++) {
      if (!this.drawn.has(place)) this.drawn.set(place, this.space.appendChild(this.line(this.rows[place], place)));
      this.drawn.get(place).ariaSelected = this.rows[place].id === this.selected;
    }
  }

  line(row, place) {
    const line = element("div", `row ${row.look} ${row.inner ? "inner" : ""} ${row.hit ? "hit" : ""}`);
    Object.assign(line, { role: "treeitem", title: row.summary });
    line.dataset.id = row.id;
    line.style.top = `${place * HEIGHT}px`;
    line.append(lanes(row));
    if (row.fold) {
      const fold = line.appendChild(element("button", "fold", row.fold));
      Object.assign(fold, { title: "Steps inside the subgraph (X)", tabIndex: -1 });
      Object.assign(fold.dataset, { act: "expand", arg: row.id });
    }
    line.append(element("span", "node", row.node), element("span", "summary", row.summary));
    for (const [kind, text] of row.badges) line.append(element("span", `badge ${kind}`, text));
    for (const [text] of row.pinned) line.append(element("span", "pinned", text));
    line.append(element("span", "time", row.time));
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

  play() {
    if (this.playing) return (this.playing = clearInterval(this.playing));
    const ids = this.branch().map((row) => row.id);
    const advance = () => this.choose(this.places.get(ids.shift()), ids.length > 0);
    this.playing = setInterval(advance, PLAY_PAUSE);
    advance();
  }

  takeKey(key) {
    const place = this.places.get(this.selected);
    const row = this.rows[place];
    if (!row || !this.root.isConnected) return false;
    const page = Math.floor(this.view.clientHeight / HEIGHT) - 1;
    const last = this.rows.length - 1;
    const targets = {
      ArrowUp: place - 1, k: place - 1, ArrowDown: place + 1, j: place + 1, Home: 0, End: last,
      ArrowLeft: this.places.get(row.parent), ArrowRight: this.places.get(this.children.get(row.id)),
      PageUp: Math.max(place - page, 0), PageDown: Math.min(place + page, last),
    };
    if (key === "x" && row.fold) window.forkpoint.send("expand", row.id);
    else if (key in targets) this.choose(targets[key]);
    else return false;
    return true;
  }
}

export default function ({ data, parentElement }) {
  const page = (window.forkpoint ??= {});
  if (page.timeline?.root.parentNode !== parentElement) page.timeline = new Timeline(parentElement);
  page.timeline.update(JSON.parse(new TextDecoder().decode(data)));
}
