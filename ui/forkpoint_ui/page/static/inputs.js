// Takes clicks and keys anywhere in the page, and hands them to Python as events.
const KEPT = 12;
const REDRAW_AFTER = 300;
const TYPING_PAUSE = 350;

function listen(page) {
  const local = {
    search: () => {
      page.layout.set("timeline", { isHidden: false });
      document.querySelector(".st-key-query input")?.focus();
    },
    pane: (button) => page.layout.toggle(button.dataset.arg),
    play: () => page.timeline?.play(),
    svg: () => page.diagram?.download(),
    copy: (button) => navigator.clipboard.writeText(JSON.parse(button.dataset.arg)),
  };

  document.addEventListener("click", ({ target }) => {
    const button = target.closest?.(".fp [data-act]");
    for (const menu of document.querySelectorAll(".fp details.menu[open]")) {
      if (button || !menu.contains(target)) menu.open = false;
    }
    if (button && local[button.dataset.act]) local[button.dataset.act](button);
    else if (button) page.send(button.dataset.act, button.dataset.arg);
  });

  // On the way down, so that Streamlit's own C and R shortcuts never see these keys.
  window.addEventListener("keydown", (event) => {
    const field = event.target.closest?.("input, textarea, select, [role=listbox], [role=slider], canvas");
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    page.address?.noteKey(event);
    if (field) {
      if (event.key === "Escape" && field.getAttribute("aria-expanded") !== "true") field.blur();
      return;
    }
    const menu = document.querySelector(".fp details.menu[open]");
    const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
    const button = document.querySelector(`.fp [data-key="${CSS.escape(key)}"]`);
    // Selecting another step would close the form.
    const stepper = document.querySelector(".st-key-form") ? null : page.timeline;
    if (menu && key === "Escape") menu.open = false;
    else if (button) event.repeat || button.click();
    else if (!page.layout?.takeKey(event) && !stepper?.takeKey(key) && !"cr".includes(key)) return;
    event.preventDefault();
    event.stopPropagation();
  }, true);

  // A text area reports only on Ctrl+Enter, and the preview should follow the typing.
  let pause;
  document.addEventListener("input", ({ target }) => {
    if (!target.matches(".st-key-form textarea")) return;
    clearTimeout(pause);
    const commit = new KeyboardEvent("keydown", { key: "Enter", keyCode: 13, ctrlKey: true, bubbles: true });
    pause = setTimeout(() => target.dispatchEvent(commit), TYPING_PAUSE);
  });
}

export default function ({ setStateValue }) {
  const page = (window.forkpoint ??= {});
  if (!page.events) listen(page);
  page.events ??= [];
  page.send = (act, arg) => {
    const last = page.events.at(-1);
    const earlier = act === "select" && last?.act === "select" ? page.events.slice(0, -1) : page.events;
    const n = Math.max(Date.now(), (last?.n ?? 0) + 1);
    // A new session, as after a lost connection, would carry out again those that were handled.
    page.events = [...earlier.filter((event) => event.n > (page.shown ?? 0)).slice(-KEPT), { n, act, arg }];
    setStateValue("events", page.events);
    // Now and then a fragment's update is lost, when another fragment's run follows at once.
    clearInterval(page.waiting);
    page.waiting = act !== "redraw" && setInterval(() => {
      if (page.shown >= page.events.at(-1).n) clearInterval(page.waiting);
      else if (document.querySelector("[data-test-script-state=notRunning]")) page.send("redraw");
    }, REDRAW_AFTER);
    return n;
  };
}
