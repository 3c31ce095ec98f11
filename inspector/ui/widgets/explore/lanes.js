// The viewer's picture: lanes on one time axis, with what the config removes shaded over them.

/** Lay an element over the times `from` to `to`, in a box that shows the times of `view`. */
function lay(element, from, to, [low, high]) {
  element.style.left = percent((from - low) / (high - low));
  element.style.width = percent((to - from) / (high - low));
  return element;
}

/** A time with as many decimals as tell the pixels of `view` apart. */
function timeText(time, [low, high], unit) {
  const decimals = unit === "steps" ? 0 : clamp(Math.ceil(2.5 - Math.log10(high - low)), 1, 5);
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return `${time.toLocaleString("en", digits)} ${unit}`;
}

function timeTicks([low, high], unit) {
  const decade = 10 ** Math.floor(Math.log10((high - low) / 10));
  const round = decade * [1, 2, 5, 10].find((factor) => (high - low) / (factor * decade) <= 12);
  const step = unit === "steps" ? Math.max(round, 1) : round;
  const ticks = [];
  for (let n = Math.ceil(low / step - 1e-9); n * step <= high; n++) {
    const words = Number((n * step).toPrecision(10)).toLocaleString("en", { maximumFractionDigits: 6 });
    ticks.push(lay(make("span", {}, words), n * step, n * step, [low, high]));
  }
  return ticks;
}

/** What a lane's height means at `share` of the way up it, such as "1,250 Hz". */
function laneText({ scale, unit, whole }, share) {
  const place = clamp(share, 0, 1) * (scale.length - 1);
  const below = Math.min(Math.floor(place), scale.length - 2);
  const value = scale[below] + (place - below) * (scale[below + 1] - scale[below]);
  const digits = whole ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 };
  return unit.replace("#", (whole ? Math.abs(value) : value).toLocaleString("en", digits));
}

function laneOf(lane, drawn, view) {
  const within = (share) => `bottom:clamp(0.7em, ${percent(share)}, 100% - 0.7em)`; // clear of the next lane's
  const ticks = lane.ticks.map(([share, words]) => make("span", { style: within(share) }, words));
  const image = lay(make("img", { src: lane.url, alt: lane.title, draggable: false }), drawn.start, drawn.stop, view);
  return make(
    "div",
    { className: `pw-lane pw-lane-${lane.kind}` },
    make("div", { className: "pw-lane-ticks" }, ...ticks),
    make("div", { className: "pw-lane-image" }, image, make("bdi", {}, lane.title)),
  );
}

function shadesOf(parts, view) {
  const isAlone = parts.filter((part) => part.kept).length < 2;
  return parts
    .filter((part) => part.stop > view[0] && part.start < view[1] && !(part.kept && isAlone))
    .map((part) => {
      const className = part.kept ? `pw-window pw-window-${part.number % 2}` : "pw-removed";
      const [from, to] = [Math.max(part.start, view[0]), Math.min(part.stop, view[1])];
      return lay(make("div", { className }, make("span", {}, part.kept ? `${part.number + 1}` : part.name)), from, to, view);
    });
}
