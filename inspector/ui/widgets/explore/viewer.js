// The clip viewer. Playing, seeking and looping need only what the browser already holds. A zoom
// stretches the pictures at once, and asks Python for sharper ones.

const DRAG_PIXELS = 4; // a press that moves less is a click
const MOST_WINDOW_BUTTONS = 3; // more would crowd the toolbar
const OVERDUE_MS = 10000; // as long as shared.js repeats an event
const BRIEFEST_SHARP = 1; // seconds; a narrower view moves on before its sharp picture could arrive
const KEYS = "Space plays · ← → seek · ↑ ↓ step through clips · X excludes, I includes · drag to loop, then Z zooms";
const preferences = { autoplay: false };

/** The truth above a model's prediction. Each is in pieces, and those that differ are marked. */
function comparedLines(lines) {
  const parts = Object.entries(lines).flatMap(([title, pieces]) => {
    const words = pieces.map(([piece, differs]) => (differs ? make("mark", {}, piece) : piece));
    return [make("dt", {}, title), make("dd", { dir: "auto" }, ...words)];
  });
  return make("dl", { className: "pw-compared" }, ...parts);
}

class Viewer {
  player = new Player();
  data = {};

  constructor() {
    const audio = this.player.audio;
    audio.onplay = audio.onpause = () => this.follow();
    audio.onended = () => this.ended();
    document.addEventListener("keydown", this.onKey);
  }

  close = () => {
    document.removeEventListener("keydown", this.onKey);
    this.player.audio.pause();
  };

  update(component) {
    Object.assign(this, { component, send: sender(component) });
    const { clips, seen } = component.data;
    // An answer to an earlier step must not take the viewer back. One that is overdue was lost.
    const isBehind = seen < this.stepped && Date.now() < this.stepped + OVERDUE_MS;
    if (!isBehind) this.place = clips[0].place;
    this.showPlace();
  }

  /** Go to another clip: at once if Python has sent it ahead, and otherwise when it arrives. */
  step(by) {
    const place = clamp(this.place + by, 0, this.data.count - 1);
    if (place === this.place) return;
    Object.assign(this, { place, stepped: this.send("step", by) });
    this.showPlace();
  }

  showPlace() {
    const { clips, count, unit } = this.component.data;
    const clip = clips.find(({ place }) => place === this.place);
    if (!clip) return;
    const [before, data] = [this.data, { ...clip, count, unit }];
    this.data = data;
    const { start, stop } = data.stretch ?? { start: 0, stop: 1 };
    const isNew = data.subject !== before.subject;
    if (isNew || start !== before.stretch?.start || stop !== before.stretch?.stop) {
      const wish = isNew ? null : this.wish;
      const width = wish && this.isZoomed && this.view[1] - this.view[0];
      Object.assign(this, { all: [start, stop], view: [start, stop], selection: null, wish: null });
      this.time = clamp(wish?.time ?? start, start, stop);
      if (width) this.pan(this.time, width);
      this.until = wish?.until ?? data.length;
      this.hearsTarget &&= !isNew;
      this.loadSound();
      if (wish ? wish.play : isNew && preferences.autoplay) this.play();
    } else if (data.stretch?.sound !== before.stretch?.sound) {
      this.loadSound(); // the config has changed the rate or the channels
    }
    this.draw();
  }

  // Sound.

  loadSound() {
    this.player.load(this.data.stretch?.[this.hearsTarget ? "target" : "sound"] ?? null, ...this.all);
  }

  /** Play from the playhead: round the selection if there is one, else up to `until`. */
  play() {
    const [from, to] = this.selection ?? [this.all[0], Math.min(this.all[1], this.until)];
    this.player.cue(from, to, Boolean(this.selection));
    this.player.play(this.time);
  }

  toggle() {
    if (this.player.playing) return this.player.audio.pause();
    if (this.time >= this.until - 0.005) this.until = this.data.length;
    this.play();
  }

  /** Move the playhead. Beyond the stretch of a long clip that is here, ask for the next. */
  seek(time, { play = this.player.playing, until = this.data.length } = {}) {
    time = clamp(time, 0, this.data.length);
    const [low, high] = this.all;
    const isLast = high >= this.data.length - 1e-3;
    if (time < low || (time >= high && !isLast)) {
      this.wish = { time, play, until };
      return this.send("stretch", time);
    }
    Object.assign(this, { time: Math.min(time, high), until });
    if (this.selection && (time < this.selection[0] || time > this.selection[1])) this.selection = null;
    if (play && this.time < high) this.play();
    else this.player.audio.pause();
    this.draw();
  }

  ended() {
    this.time = this.player.to;
    if (this.time < this.until - 1e-3) this.seek(this.time, { play: true, until: this.until });
    this.follow();
  }

  follow = () => {
    cancelAnimationFrame(this.frame);
    if (this.player.playing) {
      this.time = this.player.time;
      this.frame = requestAnimationFrame(this.follow);
    }
    if (!this.slider) return;
    const [low, high] = this.view;
    if (this.isZoomed && (this.time < low || this.time > high)) {
      this.pan(this.time < low ? this.time - (high - low) : this.time, high - low);
      return this.draw();
    }
    if (this.isZoomed && this.view !== this.sharpened && (!this.player.playing || high - low >= BRIEFEST_SHARP)) {
      this.sharpened = this.view;
      this.send("zoom", this.view);
    }
    const words = timeText(this.time, this.view, this.data.unit);
    lay(this.playhead, this.time, this.time, this.view);
    this.slider.setAttribute("aria-valuenow", Number(this.time.toFixed(4)));
    this.slider.setAttribute("aria-valuetext", words);
    this.clock.textContent = words;
    const action = this.player.playing ? "Pause" : this.selection ? "Loop" : "Play";
    if (this.playButton) this.playButton.firstChild.data = action;
  };

  // Gestures.

  get isZoomed() {
    return this.view[0] > this.all[0] || this.view[1] < this.all[1];
  }

  /** Move the zoomed view to start at `from`, or as near as the stretch and the playhead allow. */
  pan(from, width) {
    const low = clamp(from, this.all[0], this.all[1] - width);
    this.view = [Math.min(low, this.time), Math.max(Math.min(low + width, this.all[1]), this.time)];
  }

  zoom(view) {
    if (view !== this.all) view = [view[0], Math.min(Math.max(view[1], view[0] + this.data.narrowest), this.all[1])];
    Object.assign(this, { view, selection: null });
    this.time = clamp(this.time, ...view);
    if (this.player.playing) this.play();
    this.draw();
  }

  timeAt(event, element, [low, high]) {
    const box = element.getBoundingClientRect();
    return low + clamp((event.clientX - box.left) / box.width, 0, 1) * (high - low);
  }

  onPointer = (event) => {
    const time = this.timeAt(event, this.slider, this.view);
    if (event.type === "pointerdown" && event.button === 0) {
      this.press = { x: event.clientX, time };
      this.slider.setPointerCapture(event.pointerId);
    }
    const isDrag = this.press && Math.abs(event.clientX - this.press.x) >= DRAG_PIXELS;
    const span = isDrag && [Math.min(this.press.time, time), Math.max(this.press.time, time)];
    if (isDrag) lay(this.band, ...span, this.view).hidden = false;
    if (event.type === "pointerup" && this.press) {
      Object.assign(this, { press: null, selection: span && span[1] > span[0] ? span : null });
      return this.seek(isDrag ? span[0] : time);
    }
    const boxes = [...this.slider.previousSibling.children].map((lane) => lane.getBoundingClientRect());
    const under = Math.max(boxes.findLastIndex((box) => box.top <= event.clientY), 0);
    const [box, whole] = [boxes[under], this.slider.getBoundingClientRect()];
    const height = laneText(this.lanes[under], (box.bottom - event.clientY) / box.height);
    this.tip.textContent = `${timeText(time, this.view, this.data.unit)} · ${height}`;
    const left = clamp(event.clientX - whole.left + 12, 0, whole.width - 190);
    this.tip.style = `left:${left}px;top:${clamp(event.clientY - whole.top - 28, 0, whole.height - 24)}px`;
  };

  onKey = (event) => {
    const target = event.target;
    const typing = "textarea, select, input:not([type=checkbox]), [role=dialog], [role=listbox], [role=tablist]";
    if (event.ctrlKey || event.metaKey || event.altKey || target.closest?.(typing)) return;
    if (target !== this.slider && target.closest?.("[role=slider], [role=radiogroup]")) return;
    // Space presses a button that was reached with Tab, as it does everywhere.
    if (event.key === "Tab") this.tabbed = true;
    if (event.key === " " && this.tabbed && target.closest?.("button, a, summary, input")) return;
    const step = Math.max((this.view[1] - this.view[0]) / 50, this.data.unit === "steps" ? 1 : 0);
    const own = target === this.slider;
    const onSound = this.data.stretch && {
      " ": () => event.repeat || this.toggle(),
      arrowleft: () => this.seek(this.time - step),
      arrowright: () => this.seek(this.time + step),
      home: own && (() => this.seek(0)),
      end: own && (() => this.seek(this.data.length, { play: false })),
      z: () => this.zoom(this.selection ?? this.all),
      escape: () => this.zoom(this.selection ? this.view : this.all),
    };
    const onList = this.data.count && { arrowdown: () => this.step(1), arrowup: () => this.step(-1) };
    const onClip = { x: () => this.send("exclude", true), i: () => this.send("exclude", false) };
    const act = { ...onSound, ...onList, ...onClip }[event.key.toLowerCase()];
    if (!act) return;
    event.preventDefault();
    act();
  };

  // Drawing.

  button(words, onclick, settings = {}) {
    return make("button", { className: "pw-button", "data-name": words, onclick, ...settings }, words);
  }

  draw() {
    const { data } = this;
    const steps = data.count > 0 && [
      make("span", { className: "pw-small" }, `${(data.place + 1).toLocaleString("en")} of ${data.count.toLocaleString("en")}`),
      this.button("Previous clip", () => this.step(-1), { disabled: data.place === 0, title: "↑" }),
      this.button("Next clip", () => this.step(1), { disabled: data.place === data.count - 1, title: "↓" }),
    ];
    const head = make(
      "div",
      { className: "pw-toolbar" },
      make("bdi", { className: "pw-name", title: data.name }, data.name),
      make("bdi", { className: "pw-small pw-about", title: data.facts }, data.facts),
      data.excluded && this.button("Include this clip", () => this.send("exclude", false), { title: "I" }),
      this.button("Exclude this clip", () => this.send("exclude", true), { disabled: data.excluded, title: "X" }),
      ...(steps || []),
    );
    const root = make(
      "div",
      { className: "pw-viewer", role: "group", "aria-label": "Clip viewer" },
      head,
      data.finding && make("div", { className: "pw-notice pw-warning", role: "status" }, data.finding),
      data.compared ? comparedLines(data.compared) : data.text && make("div", { className: "pw-quote", dir: "auto" }, data.text),
      data.stretch && this.overview(),
      data.stretch && this.picture(),
      data.stretch ? this.controls() : make("div", {}, data.fate),
      data.note && make("div", { className: "pw-notice", role: "status" }, data.note),
    );
    root.onpointerdown = () => (this.tabbed = false);
    const shown = show(this.component, root);
    const named = { slider: "over", playhead: "playhead", tip: "tip", band: "selection", clock: "clock", playButton: "play" };
    for (const [name, kind] of Object.entries(named)) this[name] = shown.querySelector(`.pw-${kind}`);
    if (!this.player.audio.isConnected) this.component.parentElement.append(this.player.audio);
    this.follow();
  }

  picture() {
    const { data, view } = this;
    const isSharp = data.zoomed && data.zoomed.asked[0] === view[0] && data.zoomed.asked[1] === view[1];
    const drawn = isSharp ? data.zoomed : data.stretch;
    this.lanes = drawn.lanes;
    const band = lay(make("div", { className: "pw-selection", hidden: !this.selection }), ...(this.selection ?? view), view);
    const over = [band, make("div", { className: "pw-playhead" }), make("div", { className: "pw-tip" })];
    const range = { role: "slider", "aria-label": "Playhead", "aria-valuemin": 0, "aria-valuemax": data.length };
    const slider = make("div", { className: "pw-over", tabIndex: 0, ...range }, ...shadesOf(data.parts, view), ...over);
    slider.onpointerdown = slider.onpointermove = slider.onpointerup = this.onPointer;
    const lanes = make("div", { className: "pw-stack" }, ...drawn.lanes.map((lane) => laneOf(lane, drawn, view)));
    const axis = make("div", { className: "pw-axis" }, make("b", {}, data.unit), ...timeTicks(view, data.unit));
    return make("div", {}, make("div", { className: "pw-lanes" }, lanes, slider), axis);
  }

  /** A long clip from end to end, with a frame round the part that is shown. */
  overview() {
    const { overview, length, parts } = this.data;
    if (overview === null) return null;
    const all = [0, length];
    const strip = make(
      "div",
      { className: "pw-overview", title: "The whole clip. Click to go there." },
      overview && make("img", { src: overview, alt: "The whole clip", draggable: false }),
      ...shadesOf(parts.filter((part) => !part.kept), all),
      lay(make("div", { className: "pw-frame" }), ...this.view, all),
    );
    strip.onclick = (event) => this.seek(this.timeAt(event, event.currentTarget, all));
    return strip;
  }

  controls() {
    const { data, view } = this;
    const hasSound = Boolean(data.stretch.sound);
    const hear = (part) => {
      this.selection = null;
      this.seek(part.start, { play: true, until: part.stop });
    };
    const windows = data.parts.filter((part) => part.kept);
    const hasMany = windows.length > MOST_WINDOW_BUTTONS;
    const parts = data.parts.length > 1 && hasSound ? data.parts.filter((part) => !(hasMany && part.kept)) : [];
    const partButtons = parts.map((part) => {
      const title = `Hear only ${timeText(part.start, view, data.unit)} to ${timeText(part.stop, view, data.unit)}`;
      return this.button(part.name, () => hear(part), { className: `pw-button pw-hear-${part.kept ? "kept" : "cut"}`, title });
    });
    if (hasMany && hasSound) {
      const under = () => windows.find((part) => part.stop >= this.time - 0.005) ?? windows.at(-1);
      const settings = { className: "pw-button pw-hear-kept", title: "Hear only the window under the playhead" };
      partButtons.unshift(this.button("This window", () => hear(under()), settings));
    }
    const tick = (words, checked, change) => {
      const onchange = (event) => change(event.target.checked);
      return make("label", {}, make("input", { type: "checkbox", "data-name": words, checked, onchange }), words);
    };
    const hearTarget = (on) => {
      const play = this.player.playing;
      this.hearsTarget = on;
      this.loadSound();
      if (play) this.play();
    };
    return make(
      "div",
      { className: "pw-toolbar pw-wrapping" },
      hasSound && this.button("Play", () => this.toggle(), { className: "pw-button pw-play", title: "Space" }),
      make("span", { className: "pw-clock" }),
      make("span", { className: "pw-parts" }, ...partButtons),
      this.selection && this.button("Zoom in", () => this.zoom(this.selection), { title: "Z" }),
      this.isZoomed && this.button("Zoom out", () => this.zoom(this.all), { title: "Esc" }),
      make("span", { className: "pw-small pw-about", title: data.fate }, data.fate),
      data.stretch.target && tick("Hear the target", this.hearsTarget, hearTarget),
      hasSound && data.count > 1 && tick("Autoplay", preferences.autoplay, (on) => (preferences.autoplay = on)),
      make("details", { className: "pw-keys" }, make("summary", {}, "Keys"), make("div", {}, KEYS)),
    );
  }
}

export default function (component) {
  const viewer = (component.parentElement.viewer ??= new Viewer());
  viewer.update(component);
  return () => {
    viewer.close();
    component.parentElement.viewer = null;
  };
}
