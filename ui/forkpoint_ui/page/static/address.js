// Keeps the URL in step with the page, and hands Back and Forward to Python.
const SAME_MOVE = 600;
const PLACE = ["graph", "thread", "snapshot", "threads"];

// One click or key press makes at most one entry in the history. A held key, a run or Play then amends it.
class Address {
  constructor(page) {
    Object.assign(this, { page, isNewMove: false, awaited: 0, last: {} });
    window.addEventListener("pointerdown", () => (this.isNewMove = true), true);
    // Before Streamlit's own listener, which would rerun the script for a page that it does not have.
    window.addEventListener("popstate", (event) => {
      event.stopImmediatePropagation();
      this.isNewMove = false;
      this.awaited = page.send("address", location.search.slice(1));
    }, true);
  }

  noteKey({ key, repeat, timeStamp }) {
    this.isNewMove ||= !repeat && !(key === this.last.key && timeStamp - this.last.timeStamp < SAME_MOVE);
    this.last = { key, timeStamp };
  }

  show() {
    // What was drawn before Back was handled must not overwrite the entry that Back led to.
    if (!this.page.url || this.page.shown < this.awaited) return;
    this.awaited = 0;
    const [now, next] = [location.search, this.page.url].map((parts) => new URLSearchParams(parts));
    if (`${now}` === `${next}`) return;
    const isEntry = this.isNewMove && PLACE.some((name) => now.get(name) !== next.get(name));
    history[isEntry ? "pushState" : "replaceState"](history.state, "", `?${next}`);
    if (isEntry) this.isNewMove = false;
  }
}

export default function () {
  const page = (window.forkpoint ??= {});
  (page.address ??= new Address(page)).show();
}
