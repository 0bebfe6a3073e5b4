// Shows HTML that Python built, keeping the scroll positions and the focus.
export default function show({ data: bytes, parentElement }) {
  const data = JSON.parse(new TextDecoder().decode(bytes));
  const pane = parentElement.querySelector(":scope > .fp") ?? parentElement.appendChild(document.createElement("div"));
  pane.className = "fp";
  if ("handled" in data) {
    const page = Object.assign((window.forkpoint ??= {}), { shown: data.handled, url: data.url });
    page.address?.show();
  }
  clearTimeout(pane.later);
  if (pane.shown === data.html) return;
  // A button that is replaced between the press and the release is never clicked.
  if (data.awaits_clicks && window.forkpoint?.forms?.isPressed) {
    pane.later = setTimeout(() => show({ data: bytes, parentElement }), 50);
    return;
  }
  const areas = () => [...pane.querySelectorAll("[data-scroll]")];
  const offsets = new Map(areas().map((area) => [area.dataset.scroll, area.scrollTop]));
  const focused = pane.contains(document.activeElement) && document.activeElement.dataset;
  const form = () => pane.querySelector("[data-form]");
  const [formBefore, hadFocus] = [form()?.dataset.form, form() === document.activeElement];
  pane.innerHTML = pane.shown = data.html;
  for (const area of areas()) if (offsets.get(area.dataset.scroll)) area.scrollTop = offsets.get(area.dataset.scroll);
  // Tab then leads into a form that has just opened.
  if (form() && (hadFocus || form().dataset.form !== formBefore)) form().focus({ preventScroll: true });
  const isSame = ({ dataset }) => dataset.act === focused.act && dataset.arg === focused.arg;
  if (focused) [...pane.querySelectorAll("[data-act]")].find(isSame)?.focus({ preventScroll: true });
}
