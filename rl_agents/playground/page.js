// Shows the HTML that Python draws, and tells Python what the user does. It knows no rule of the world or the agents.
// One request is under way at a time, so a slow machine drops pictures and never falls behind.

const KEYS = { ArrowUp: "up", ArrowRight: "right", ArrowDown: "down", ArrowLeft: "left", Enter: "enter", " ": "enter" };
const PATIENCE_MS = 5000;
const hasUsers = (commands) => commands.some(({ name }) => name !== "tick");

// Edits `old`'s children to equal `next`'s, so that focus, drags and open menus survive.
function morph(old, next) {
  const wanted = [...next.childNodes];
  wanted.forEach((node, index) => {
    const twin = old.childNodes[index];
    if (!twin) return old.append(node);
    if (twin.isEqualNode(node)) return;
    if (twin.nodeName !== node.nodeName || twin.dataset?.key !== node.dataset?.key) return twin.replaceWith(node);
    if (!node.attributes) return void (twin.nodeValue = node.nodeValue);
    for (const name of twin.getAttributeNames()) if (name !== "open" && !node.hasAttribute(name)) twin.removeAttribute(name);
    for (const { name, value } of node.attributes) if (twin.getAttribute(name) !== value) twin.setAttribute(name, value);
    morph(twin, node);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

function download({ name, text }) {
  const href = `data:text/plain;charset=utf-8,${encodeURIComponent(text)}`;
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

function render({ model, el }) {
  const host = el.appendChild(document.createElement("div"));
  host.dataset.lmSuppressShortcuts = "true"; // JupyterLab would take the arrow keys
  const root = Object.assign(document.createElement("div"), { className: "rl-playground" });
  const style = Object.assign(document.createElement("style"), { textContent: model.get("stylesheet") });
  host.attachShadow({ mode: "open" }).append(style, root); // which keeps a notebook's styles out
  const sender = Math.random();
  const shownTexts = new WeakMap();
  let queue = [], underWay = null, gesture = 0, stroke = null, nextTick = null, lastTick = 0, patience;

  function send(command) {
    const kind = (each) => JSON.stringify({ ...each, value: 0 });
    if (command.name !== "tick") command = { ...command, gesture: `${sender} ${gesture}` };
    const isOutdated = (each) => kind(each) === kind(command) && ("value" in each || each.name === "tick");
    queue = [...queue.filter((each) => !isOutdated(each)), command];
    flush();
  }

  function flush(evenIfEmpty = false) {
    if (!underWay && (queue.length || evenIfEmpty)) {
      underWay = queue.splice(0);
      patience = setTimeout(() => root.classList.add("unanswered"), PATIENCE_MS);
      model.send({ sender, commands: underWay });
    }
    root.ariaBusy = !root.firstChild || hasUsers([...(underWay ?? []), ...queue]);
  }

  function show(html) {
    const alert = () => root.querySelector("[role=alert]");
    const said = alert()?.textContent;
    morph(root, Object.assign(document.createElement("template"), { innerHTML: html }).content);
    if (alert().textContent && alert().textContent !== said && !stroke) alert().scrollIntoView({ block: "nearest" });
    for (const field of root.querySelectorAll("[data-value]")) {
      const { value } = field.dataset;
      // A draft stays until the map itself changes, and a slider until Python has heard of its last move.
      const isTheUsers = field.matches("textarea") ? shownTexts.get(field) === value : queue.some((each) => "value" in each);
      if (!isTheUsers && field.value !== value) field.value = value;
      shownTexts.set(field, value);
    }
  }

  function receive(reply) {
    if (reply.sender !== sender) return show(reply.html); // another view of the same widget asked
    if (hasUsers(underWay) || !hasUsers(queue)) show(reply.html); // a run's picture must not hold up an edit
    clearTimeout(patience);
    root.classList.remove("unanswered");
    underWay = null;
    if (reply.download) download(reply.download);
    if (reply.copy) navigator.clipboard?.writeText(reply.copy).catch(() => {}); // the page shows it too
    flush();
    if (reply.wait !== null) nextTick ??= setTimeout(requestAnimationFrame, lastTick + reply.wait - performance.now(), tick);
  }

  function tick() {
    [nextTick, lastTick] = [null, performance.now()];
    if (host.parentNode) send({ name: "tick" });
  }

  function sendFor(element, more = {}) {
    if (element?.dataset.do && element.ariaDisabled !== "true") send({ ...JSON.parse(element.dataset.do), ...more });
  }

  function touch(x, y) {
    const cell = root.getRootNode().elementFromPoint(x, y)?.closest("[data-state]");
    const state = cell && stroke.board.contains(cell) ? Number(cell.dataset.state) : -1;
    if (state >= 0 && !stroke.states.has(state)) send({ name: "touch", state });
    stroke.states.add(state);
  }

  root.addEventListener("click", ({ target }) => {
    sendFor(target.closest("button"));
    const mayBeCovered = getComputedStyle(root.querySelector(".cell") ?? root).position === "sticky";
    if (mayBeCovered) root.querySelector(".board:focus").scrollIntoView({ block: "start" });
  });
  root.addEventListener("submit", (event) => {
    event.preventDefault();
    sendFor(event.target, { value: event.target.querySelector("textarea").value });
  });
  root.addEventListener("input", async ({ target }) => {
    if (target.type === "range") return sendFor(target, { value: JSON.parse(target.dataset.stops)[target.value] });
    gesture++;
    if (target.type !== "file") return sendFor(target, { value: target.value });
    if (target.files.length) sendFor(target, { value: await target.files[0].slice(0, 1e6).text() });
    target.value = ""; // so that the same file can be opened again
  });
  root.addEventListener("pointerdown", (event) => {
    gesture++;
    const board = event.target.closest(".board");
    stroke = board && event.button === 0 ? { board, states: new Set(), x: event.clientX, y: event.clientY } : null;
    if (stroke) touch(stroke.x, stroke.y);
  });
  root.addEventListener("pointermove", ({ clientX: x, clientY: y, buttons }) => {
    if (!buttons) stroke = null; // it was let go outside
    if (!stroke?.board.matches(".painting")) return;
    const steps = Math.ceil(Math.hypot(x - stroke.x, y - stroke.y) / 6); // a quick hand skips cells
    for (let step = 1; step <= steps; step++) touch(stroke.x + ((x - stroke.x) * step) / steps, stroke.y + ((y - stroke.y) * step) / steps);
    Object.assign(stroke, { x, y });
  });
  // Or else a quick stroke ends as a fling, and the next tap only stops that.
  root.addEventListener("touchmove", (event) => stroke?.board.matches(".painting") && event.preventDefault(), { passive: false });
  for (const end of ["pointerup", "pointercancel"]) root.addEventListener(end, () => (stroke = null));
  root.addEventListener("keydown", (event) => {
    const { target, key, shiftKey: shift } = event;
    if (!event.repeat || !target.matches("input")) gesture++;
    if (target.matches("textarea")) return;
    const isHeld = event.ctrlKey || event.metaKey;
    if (isHeld && key === "z") send({ name: "undo" });
    else if (isHeld || event.altKey || !KEYS[key]) return;
    else if (target.matches(".board") || (target.matches("button") && key.startsWith("Arrow"))) send({ name: "press", key: KEYS[key], shift });
    else return;
    event.preventDefault();
  });

  model.on("msg:custom", receive);
  flush(true);
  return () => {
    model.off("msg:custom", receive);
    host.remove();
  };
}

export default { render };
