// Resizes and hides the panes. The browser remembers both, and layout.css keeps the sizes within the window.
const STORED = "forkpoint-layout";
const NUDGE = 24;
const PANES = {
  threads: { box: ".st-key-side", size: "width", pointer: "clientX", keys: { ArrowLeft: -1, ArrowRight: 1 } },
  timeline: { box: ".st-key-left", size: "width", pointer: "clientX", keys: { ArrowLeft: -1, ArrowRight: 1 } },
  diagram: { box: ".st-key-diagram", size: "height", pointer: "clientY", keys: { ArrowUp: -1, ArrowDown: 1 } },
};

function remembered() {
  try {
    return { ...JSON.parse(localStorage.getItem(STORED)) };
  } catch {
    return {};
  }
}

const measure = (name) => document.querySelector(PANES[name].box).getBoundingClientRect()[PANES[name].size];

class Layout {
  constructor() {
    this.panes = remembered();
    this.draw();
    document.addEventListener("pointerdown", (event) => this.drag(event));
    document.addEventListener("dblclick", ({ target }) => {
      if (target.matches?.(".grip > [role=separator]")) this.set(target.dataset.pane, { size: undefined });
    });
  }

  draw() {
    const root = document.documentElement;
    root.dataset.hidden = Object.keys(PANES).filter((name) => this.panes[name]?.isHidden).join(" ");
    for (const name in PANES) {
      const size = this.panes[name]?.size;
      root.style.setProperty(`--chosen-${name}`, Number.isFinite(size) ? `${size}px` : "");
    }
  }

  set(name, change) {
    this.panes[name] = { ...this.panes[name], ...change };
    this.draw();
    try {
      localStorage.setItem(STORED, JSON.stringify(this.panes));
    } catch {
      // Where the browser stores nothing, the layout lasts as long as the tab.
    }
  }

  toggle(name) {
    this.set(name, { isHidden: !this.panes[name]?.isHidden });
  }

  drag(start) {
    const bar = start.target;
    if (start.button || !bar.matches?.(".grip > [role=separator]")) return;
    const name = bar.dataset.pane;
    const { pointer } = PANES[name];
    const offset = measure(name) - start[pointer];
    bar.setPointerCapture(start.pointerId);
    bar.onpointermove = (event) => this.set(name, { size: Math.max(offset + event[pointer], 0) });
    bar.onlostpointercapture = () => {
      bar.onpointermove = null;
      bar.blur();
    };
  }

  takeKey({ target, key }) {
    const name = target.matches?.(".grip > [role=separator]") && target.dataset.pane;
    const way = name && PANES[name].keys[key];
    if (way) this.set(name, { size: measure(name) + way * NUDGE });
    return Boolean(way);
  }
}

export default function () {
  (window.forkpoint ??= {}).layout ??= new Layout();
}
