// Stands in for Streamlit and the engine: hands the page's own scripts what Python drew beforehand.
const QUIET = ["quiet", "loop", "input"];
const AT_ONCE = 60;
const EMPTY_TREE = '<div class="tree"></div>';
const LINK = /<div[^<>]* data-link="(-?\d+)">/g;

const find = (key) => document.querySelector(`.st-key-${key}`);
const linked = () => new URLSearchParams(location.hash.slice(1));

function show(script, key, data) {
  script({ data: new TextEncoder().encode(JSON.stringify(data)), parentElement: find(key) });
}

function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

class Viewer {
  constructor(scripts, thread) {
    Object.assign(this, { scripts, thread, open: new Set(thread.open), tab: "changes", moves: 0 });
    const [id, fold, look, isOpen] = ["id", "fold", "look", "open"].map((name) => thread.columns.indexOf(name));
    this.rows = thread.rows.map(([cells, isOwn, outer]) => (
      { cells, isOwn, outer, id: cells[id], look: cells[look], closed: cells[isOpen] ? "" : cells[fold] }
    ));
    this.branches = new Map();
    find("inspector").addEventListener("click", ({ target }) => {
      const branch = target.closest("summary")?.parentElement;
      if (branch?.dataset.part) this.branches.set(branch.dataset.part, !branch.open);
    });
  }

  visible() {
    const opened = new Set([-1]);
    return this.rows.filter((row, place) => {
      if (!opened.has(row.outer)) return false;
      if (this.open.has(row.closed)) opened.add(place);
      return !opened.has(place);
    });
  }

  drawTimeline() {
    const rows = JSON.stringify(this.visible().map((row) => row.cells));
    const { selected, moves } = this;
    show(this.scripts.timeline, "timeline", { columns: this.thread.columns, rows, pins: [], selected, moves });
  }

  // A long chat shows its end and a long list its start, so that a key press stays quick.
  sequence(last) {
    const { links, pieces } = this.thread;
    const all = [];
    for (let link = last; link >= 0; link = links[link][0]) all.push(pieces[links[link][1]]);
    all.reverse();
    const isChat = this.tab === "messages";
    const shown = this.showsWhole ? all : isChat ? all.slice(-AT_ONCE) : all.slice(0, AT_ONCE);
    const filled = ([html, inside]) => (inside < 0 ? html : html.replace(EMPTY_TREE, () => `<div class="tree">${this.sequence(inside)}</div>`));
    const rest = shown.length < all.length ? document.querySelector("#whole").innerHTML : "";
    return isChat ? rest + shown.map(filled).join("") : shown.map(filled).join("") + rest;
  }

  drawInspector() {
    const { selected, tab } = this;
    const step = this.thread.steps[selected];
    const tabs = document.querySelector("#tabs").content.firstChild;
    for (const button of tabs.children) button.className = button.dataset.arg === tab ? "on" : "";
    const body = step[tab].replace(LINK, (start, link) => start + this.sequence(Number(link)));
    const [look, place] = [tab === "messages" ? "from-end" : "", tab === "state" ? tab : `${tab} ${selected}`];
    const scrolled = `<div class="scroll body ${look}" data-scroll="${place}" tabindex="0"><div>${body}</div></div>`;
    show(this.scripts.pane, "inspector", { html: `<div class="column" data-snapshot="${selected}">${step.head}${tabs.outerHTML}${scrolled}</div>` });
    for (const branch of this.branches.size ? find("inspector").querySelectorAll("[data-part]") : []) {
      branch.open = this.branches.get(branch.dataset.part) ?? branch.open;
    }
    // A browser refuses more than some hundred changes of the address in a row.
    clearTimeout(this.settling);
    this.settling = setTimeout(() => history.replaceState(null, "", this.link()), 200);
  }

  link() {
    return new URL(`#${new URLSearchParams({ snapshot: this.selected, tab: this.tab })}`, location.href).href;
  }

  jump(id) {
    const isOwn = (row) => row.id === id && row.isOwn;
    const own = this.visible().find(isOwn) ?? this.rows.find(isOwn);
    if (!own || !this.thread.steps[id]) return false;
    for (let row = this.rows[own.outer]; row; row = this.rows[row.outer]) this.open.add(row.closed);
    this.selected = id;
    this.moves += 1;
    this.drawTimeline();
    this.drawInspector();
    return true;
  }

  follow(link) {
    const { steps, selected } = this.thread;
    const tabs = [...document.querySelector("#tabs").content.firstChild.children].map((each) => each.dataset.arg);
    if (tabs.includes(link.get("tab"))) this.tab = link.get("tab");
    if (this.jump(link.get("snapshot"))) return;
    if (!this.jump(selected)) this.jump(Object.keys(steps).at(-1));
    if (!link.has("snapshot")) return;
    const note = { className: "note warn", textContent: "The link names a step that this file does not hold." };
    find("inspector").querySelector(".banners").prepend(Object.assign(document.createElement("div"), note));
  }

  // The next step that this node made, from the selection on and then from the start.
  visit(key) {
    const { shapes, steps } = this.thread;
    const element = Object.keys(shapes).find((id) => shapes[id].key === key);
    const ids = [...new Set(this.rows.filter((row) => row.isOwn && row.look !== "quiet").map((row) => row.id))];
    const after = ids.indexOf(this.selected) + 1;
    this.jump([...ids.slice(after), ...ids.slice(0, after)].find((id) => steps[id].ran.includes(element)));
  }

  fold(keys, isOpen) {
    for (const key of keys) this.open[isOpen ? "add" : "delete"](key);
    this.drawTimeline();
  }

  take(act, argument) {
    const root = document.documentElement;
    const quiet = () => this.rows.filter((row) => row.closed && QUIET.includes(row.look)).map((row) => row.closed);
    const draw = (change) => Object.assign(this, change).drawInspector();
    const acts = {
      select: () => draw({ selected: argument }),
      tab: () => draw({ tab: argument }),
      whole: () => draw({ showsWhole: true }),
      jump: () => this.jump(argument),
      node: () => this.visit(argument),
      unfold: () => this.fold([argument], true),
      refold: () => this.fold([argument], false),
      show_all: () => {
        const { selected } = this;
        this.fold(quiet(), document.querySelector("[data-act=show_all]").classList.toggle("on"));
        if (!this.visible().some((row) => row.id === selected)) this.jump(selected);
      },
      link: () => navigator.clipboard.writeText(this.link()),
      theme: () => {
        const isDark = root.style.colorScheme ? root.style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
        root.style.colorScheme = isDark ? "light" : "dark";
      },
    };
    acts[act]?.();
  }

  async drawDiagram() {
    const { dot, shapes } = this.thread;
    try {
      if (!this.scripts.Graphviz) throw new Error("the Streamlit that wrote this file has no Graphviz where Forkpoint looks");
      const svg = (await this.scripts.Graphviz.load()).dot(dot);
      find("layout-graph").append(new DOMParser().parseFromString(svg, "text/html").querySelector("svg"));
      show(this.scripts.diagram, "diagram", { graph: "", layout: "layout-graph", shapes });
    } catch (error) {
      find("diagram").textContent = `The diagram cannot be drawn: ${error.message}.`;
    }
  }
}

export default async function (scripts) {
  const viewer = new Viewer(scripts, await unpack(document.querySelector("#thread").textContent));
  scripts.layout();
  scripts.inputs({});
  window.forkpoint.send = (act, argument) => viewer.take(act, argument);
  viewer.follow(linked());
  addEventListener("hashchange", () => viewer.follow(linked()));
  await viewer.drawDiagram();
}
