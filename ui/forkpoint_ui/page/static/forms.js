// What a form does in the browser: it takes the room that it needs, and keeps the focus and errors in view.
const TRIES_TO_SHOW = 120;
const FIELD = "[class*=st-key-field-]";

const fields = () => document.querySelector(".st-key-fields");

// The field with its label and its error, or else the widget alone if those do not fit.
function keepFocusInView() {
  const widget = document.activeElement;
  if (!fields()?.contains(widget) || !widget.matches("input, textarea")) return;
  widget.closest(FIELD)?.scrollIntoView({ block: "nearest" });
  widget.scrollIntoView({ block: "nearest" });
}

// Streamlit loads a widget's code on first use, so what Python has drawn may come some frames later.
function show(state, { show: key, focus, number }, tries = TRIES_TO_SHOW) {
  if (state.number !== number || !fields()) return;
  const target = fields().querySelector(`.st-key-${key}`);
  const widget = target?.querySelector("textarea, input");
  const closed = target?.closest("details:not([open])");
  closed?.querySelector("summary").click();
  if (focus) widget?.focus({ preventScroll: true });
  target?.scrollIntoView({ block: focus ? "center" : "nearest" });
  const isShown = target && (!focus || widget === document.activeElement);
  if (!isShown && tries) requestAnimationFrame(() => show(state, { show: key, focus, number }, tries - 1));
}

function listen(state) {
  // The first click of a double click changes what lies under the pointer, so the second means nothing.
  let hasActed = false;
  const ignoreSecond = (event) => {
    if (event.detail > 1 && hasActed) {
      event.preventDefault();
      event.stopImmediatePropagation();
    } else if (event.type === "click" && event.isTrusted && event.detail) {
      hasActed = Boolean(event.target.closest?.(".st-key-form .stButton, [data-form] button, [data-act=form]"));
    }
  };
  for (const type of ["mousedown", "click", "dblclick"]) window.addEventListener(type, ignoreSecond, true);

  // Nothing moves between the press and the release of a click.
  window.addEventListener("pointerdown", () => (state.isPressed = true), true);
  for (const type of ["pointerup", "pointercancel"]) {
    window.addEventListener(type, () => setTimeout(() => ((state.isPressed = false), state.isDue && fit(state))), true);
  }
  document.addEventListener("focusin", () => state.isPressed || keepFocusInView());
  state.sizes = new ResizeObserver(() => fit(state));
  state.contents = new MutationObserver(() => watch(state));
}

function fit(state) {
  const area = fields();
  state.isDue = state.isPressed;
  // The diagram is part of the overview, and stays however long that is.
  if (!area || document.querySelector("[data-form=overview]")) return document.querySelector("[data-crowded]")?.removeAttribute("data-crowded");
  if (state.isPressed) return;
  if (area.scrollHeight > area.clientHeight + 1) area.closest(".st-key-right")?.setAttribute("data-crowded", "");
  keepFocusInView();
}

// Observing an element for the first time also reports it.
function watch(state) {
  const area = fields();
  if (!area) return;
  state.contents.observe(area, { childList: true });
  for (const element of [area, ...area.children]) {
    if (!state.watched.has(element)) state.sizes.observe(element);
    state.watched.add(element);
  }
}

export default function ({ data: bytes }) {
  const data = JSON.parse(new TextDecoder().decode(bytes));
  const state = ((window.forkpoint ??= {}).forms ??= { watched: new WeakSet() });
  if (!state.sizes) listen(state);
  watch(state);
  if (data.number === state.number) return;
  state.number = data.number;
  if (data.show) show(state, data);
}
