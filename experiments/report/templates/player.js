"use strict";
// The episode player of the pages. Its data comes from `player_data` in ../player.py.
// Names from the data are only ever inserted as text, never as HTML.
const byId = (id) => document.getElementById(id);
const playback = JSON.parse(byId("playback").textContent);
const { colours } = playback;
const [menu, button, scrubber] = ["episode", "play", "scrubber"].map(byId);
const zoom = byId("zoom").firstElementChild;
const FONT = "26px system-ui, sans-serif";
const NEAR_M = 22;  // how far the picture reaches from an ego that it follows
const LEAD_UP_S = 3;  // a link opens an episode so long before its end
// The present episode's views. Each also has its elements, its `images`, the vehicle that is
// `chosen` to show its reservation, and the id and pixel of each that is `drawn`.
let views, lastTick, timer = null;

function tracePath(ctx, points) {
  ctx.beginPath();
  for (const [x, y] of points) ctx.lineTo(x, y);
}

// In steering: the route, the goal, and the curve of each lateral aim.
function drawPlans(view, ctx, pixel, scale, goal, decision) {
  ctx.strokeStyle = colours.other;
  ctx.lineWidth = 2;
  ctx.setLineDash([8, 8]);
  tracePath(ctx, decision.route.map(pixel));
  ctx.stroke();
  ctx.setLineDash([]);
  ctx.beginPath();
  ctx.arc(...pixel(goal), 2 * scale, 0, 2 * Math.PI);
  ctx.stroke();
  decision.plans?.forEach((curve, aim) => {
    if (!curve) return;
    const isOpen = optionsOf(view, aim).some((option) => decision.mask[option]);
    const isChosen = optionsOf(view, aim).includes(decision.option);
    ctx.strokeStyle = isChosen ? colours.ego : isOpen ? "#1d9a6c" : colours.alarm;
    ctx.lineWidth = isChosen ? 4 : 2;
    tracePath(ctx, curve.map(pixel));
    ctx.stroke();
  });
}

// The numbers of the options that have one of the lateral aims.
function optionsOf(view, aim) {
  const count = Math.floor(view.options.length / view.aims.length);
  return Array.from({ length: count }, (_, speed) => aim * count + speed);
}

// A driving scene from above. The vehicles in `conflictIds` cause an option to be masked.
function drawTraffic(view, tick, conflictIds, decision) {
  const { traffic } = view, ctx = view.scene.getContext("2d");
  const { width, height } = ctx.canvas;
  const scenery = playback.sceneries[traffic.scenery];
  const ego = traffic.vehicles.find(({ id }) => id === traffic.human.id);
  const near = [-NEAR_M, NEAR_M].map((reach) => ego.poses[tick].map((value) => value + reach));
  const [[left, bottom], [right, top]] = zoom.checked ? near : scenery.bounds;
  const scale = Math.min(width / (right - left), height / (top - bottom));
  const pixel = ([x, y]) => [
    width / 2 + (x - (left + right) / 2) * scale,
    height / 2 - (y - (bottom + top) / 2) * scale,
  ];
  const outline = (vehicle, [x, y, heading]) => {
    const [cos, sin] = [Math.cos(heading), Math.sin(heading)];
    tracePath(ctx, playback.outline.map(([along, across]) => {
      const [dx, dy] = [along * vehicle.length, across * vehicle.width];
      return pixel([x + dx * cos - dy * sin, y + dx * sin + dy * cos]);
    }));
    ctx.closePath();
  };

  ctx.fillStyle = colours.ground;
  ctx.fillRect(0, 0, width, height);
  ctx.fillStyle = ctx.strokeStyle = colours.road;
  ctx.lineJoin = "round";
  ctx.lineWidth = 1;
  for (const shape of scenery.surfaces) { tracePath(ctx, shape.map(pixel)); ctx.fill(); ctx.stroke(); }
  ctx.lineWidth = playback.trailWidth * scale;
  for (const trail of scenery.trails) { tracePath(ctx, trail.map(pixel)); ctx.stroke(); }
  ctx.strokeStyle = colours.line;
  ctx.lineWidth = 1.5;
  for (const line of scenery.lines) { tracePath(ctx, line.map(pixel)); ctx.stroke(); }
  ctx.lineWidth = 6;
  for (const { line, changes } of traffic.lights) {
    ctx.strokeStyle = changes.findLast(([since]) => since <= tick)[1] ?? "transparent";
    tracePath(ctx, line.map(pixel));
    ctx.stroke();
  }
  ctx.strokeStyle = (decision.route ? colours.human : colours.ego) + "55";
  ctx.lineWidth = 3;
  tracePath(ctx, traffic.human.poses.map(pixel));
  ctx.stroke();
  if (decision.route) drawPlans(view, ctx, pixel, scale, traffic.human.poses.at(-1), decision);

  const holder = traffic.vehicles.find(({ id }) => id === view.chosen) ?? ego;
  ctx.fillStyle = "#1d9a6c30";
  ctx.strokeStyle = "#1d9a6c";
  ctx.lineWidth = 2;
  for (const pose of decision.reserved?.[holder.id] ?? []) { outline(holder, pose); ctx.fill(); ctx.stroke(); }

  view.drawn = [];
  ctx.font = `${views.length > 1 ? 24 : 17}px system-ui, sans-serif`;
  ctx.textAlign = "center";
  for (const vehicle of traffic.vehicles) {
    const pose = vehicle.poses[tick - vehicle.first];
    if (!pose) continue;
    const inConflict = conflictIds.includes(vehicle.id) || (vehicle.id === traffic.hit && tick === view.ticks);
    ctx.fillStyle = vehicle.id === traffic.human.id ? colours.ego : inConflict ? colours.alarm : colours.other;
    outline(vehicle, pose);
    ctx.fill();
    const [x, y] = pixel(pose);
    view.drawn.push([vehicle.id, x, y]);
    ctx.fillText(vehicle.id, x, y - Math.max(vehicle.length, vehicle.width) * scale / 2 - 4);
  }
  if (traffic.human.poses[tick]) {
    ctx.strokeStyle = colours.human;
    ctx.lineWidth = 3;
    outline(traffic.human, traffic.human.poses[tick]);
    ctx.stroke();
  }
}

// An image that a Gymnasium env has rendered.
function drawFrame(view, tick) {
  const ctx = view.scene.getContext("2d");
  const frame = view.images.at(tick === view.ticks ? -1 : Math.floor(tick / view.film.every));
  if (!frame.complete) { frame.onload = showTick; return; }
  const { width, height } = ctx.canvas;
  const scale = Math.min(width / frame.width, height / frame.height);
  const [w, h] = [frame.width * scale, frame.height * scale];
  ctx.clearRect(0, 0, width, height);
  ctx.drawImage(frame, (width - w) / 2, (height - h) / 2, w, h);
}

// Each reward over time, in a band of its own, with a cursor at `tick`. A value that is off the
// curve's scale is marked by an arrow.
function drawRewards(view, tick) {
  const ctx = view.curves.getContext("2d");
  const { width, height } = ctx.canvas;
  const band = height / view.rewards.length;
  const x = (t) => 10 + (width - 20) * t / lastTick;
  ctx.clearRect(0, 0, width, height);
  ctx.font = FONT;
  ctx.textAlign = "left";
  view.rewards.forEach(({ name, values }, index) => {
    const scales = views.flatMap(({ rewards }) => rewards.find((one) => one.name === name)?.scale ?? []);
    const [low, high] = [Math.min(...scales), Math.max(...scales)].map((end) => +end.toPrecision(4));
    const within = (value) => Math.min(Math.max(value, low), high);
    const y = (value) => band * (index + 1) - 12 - (band - 56) * (within(value) - low) / (high - low || 1);
    ctx.strokeStyle = colours.road;
    ctx.lineWidth = 2;
    tracePath(ctx, [[x(0), y(0)], [x(view.ticks), y(0)]]);
    ctx.stroke();
    ctx.fillStyle = ctx.strokeStyle = index ? colours.other : colours.ego;
    tracePath(ctx, values.flatMap((value, t) => [[x(t), y(value)], [x(t + 1), y(value)]]));
    ctx.stroke();
    const beyond = values.filter((value) => value !== within(value));
    const extreme = beyond.reduce((a, b) => (Math.abs(b) > Math.abs(a) ? b : a), 0);
    const range = `from ${low} to ${high}` + (beyond.length ? `; off the scale: ${extreme}` : "");
    ctx.fillText(`${name}: ${values[Math.min(tick, values.length - 1)]}   (${range})`, 12, band * index + 26);
    ctx.fillStyle = colours.alarm;
    values.forEach((value, t) => {
      if (value === within(value)) return;
      const [tip, base] = [y(value) + (value < low ? 11 : -11), y(value)];
      tracePath(ctx, [[x(t + 0.5) - 8, base], [x(t + 0.5) + 8, base], [x(t + 0.5), tip]]);
      ctx.fill();
    });
  });
  ctx.strokeStyle = colours.human;
  tracePath(ctx, [[x(tick), 0], [x(tick), height]]);
  ctx.stroke();
}

// An option's probability, or the reason why it is masked.
function describeOption(cell, decision, option) {
  if (!decision.mask[option]) {
    cell.className = "masked";
    cell.textContent = decision.conflicts?.[option]?.why || "masked";
  } else if (decision.chances) {
    cell.className = "chance";
    cell.style.setProperty("--share", `${100 * decision.chances[option]}%`);
    cell.textContent = `${Math.round(100 * decision.chances[option])}%`;
  }
}

function listOptions(view, decision) {
  view.table.replaceChildren(...view.options.map((name, option) => {
    const row = document.createElement("tr");
    row.insertCell().textContent = name;
    row.title = `option ${option}`;
    row.classList.toggle("chosen", option === decision.option);
    describeOption(row.insertCell(), decision, option);
    return row;
  }));
}

// Lane options as a grid: a row for each change of speed, and the aims from left to right.
function tabulateOptions(view, decision) {
  const { table } = view, aims = [...view.aims.keys()].reverse();
  table.classList.add("grid");
  table.replaceChildren();
  const header = table.insertRow();
  const unit = view.options[0].match(/, \S+ (\S+)/)[1];
  for (const name of [unit, ...aims.map((aim) => view.aims[aim])]) header.insertCell().textContent = name;
  for (const speed of optionsOf(view, 0).reverse()) {
    const row = table.insertRow();
    row.insertCell().textContent = view.options[speed].match(/, (\S+)/)[1];
    for (const option of aims.map((aim) => optionsOf(view, aim)[speed])) {
      const cell = row.insertCell();
      describeOption(cell, decision, option);
      cell.title = `option ${option}`;
      cell.classList.toggle("chosen", option === decision.option);
    }
  }
}

// A view that has ended stays at its end.
function showView(view) {
  const tick = Math.min(scrubber.valueAsNumber, view.ticks);
  const decision = view.decisions.findLast((one) => one.tick <= tick);
  const conflictIds = (decision.conflicts ?? []).filter(Boolean).map(({ vehicle }) => vehicle);
  const breach = view.breach && tick >= view.breach.tick && view.breach;
  if (breach) conflictIds.push(breach.vehicle);
  if (view.traffic) drawTraffic(view, tick, conflictIds, decision);
  if (view.film) drawFrame(view, tick);
  drawRewards(view, tick);
  (view.aims ? tabulateOptions : listOptions)(view, decision);
  view.state.textContent = [
    view.states[tick] + (decision.tick < tick ? ` (decided at tick ${decision.tick})` : ""),
    decision.forced && "Nothing was feasible, so the fallback runs.",
    decision.aborted && "The shield aborts this option.",
    view.imposed?.includes(decision.tick) && "This choice was imposed on the policy.",
    breach && breach.text,
  ].filter(Boolean).join("\n");
}

function showTick() {
  views.forEach(showView);
  byId("clock").textContent = `tick ${scrubber.value} of ${lastTick}`;
}

function setPlaying(playing) {
  clearInterval(timer);
  timer = playing ? setInterval(advance, 1000 / playback.ticksPerSecond) : null;
  button.textContent = playing ? "Pause" : "Play";
}

function advance() {
  scrubber.stepUp();
  showTick();
  if (scrubber.valueAsNumber === lastTick) setPlaying(false);
}

function makeView(data) {
  const stage = byId("view").content.firstElementChild.cloneNode(true);
  const [heading, scene, curves, state, table] =
    ["h3", ".scene", ".rewards", ".state", ".options"].map((part) => stage.querySelector(part));
  const images = (data.film?.frames ?? []).map((src) => Object.assign(new Image(), { src }));
  const view = { ...data, stage, scene, curves, state, table, images, drawn: [] };
  heading.textContent = data.label;
  scene.hidden = !data.traffic && !data.film;
  scene.onclick = ({ offsetX, offsetY }) => {
    const ratio = scene.width / scene.clientWidth;
    const distance = ([, x, y]) => Math.hypot(x - offsetX * ratio, y - offsetY * ratio);
    view.chosen = view.drawn.toSorted((a, b) => distance(a) - distance(b))[0]?.[0];
    showTick();
  };
  return view;
}

function loadEpisode() {
  views = playback.episodes[menu.selectedIndex].views.map(makeView);
  byId("views").replaceChildren(...views.map(({ stage }) => stage));
  byId("views").classList.toggle("two", views.length > 1);
  byId("zoom").hidden = !views[0].traffic;
  scrubber.max = lastTick = Math.max(...views.map(({ ticks }) => ticks));
  scrubber.value = 0;
  setPlaying(false);
  showTick();
}

function openEpisode(hash) {
  const index = playback.episodes.findIndex(({ key }) => hash === `#episode-${key}`);
  if (index < 0) return;
  menu.selectedIndex = index;
  zoom.checked = true;
  loadEpisode();
  scrubber.value = Math.max(0, views[0].ticks - Math.round(LEAD_UP_S * playback.ticksPerSecond));
  showTick();
  byId("player").scrollIntoView();
}

menu.append(...playback.episodes.map(({ title }) => new Option(title)));
menu.onchange = loadEpisode;
scrubber.oninput = zoom.onchange = showTick;
button.onclick = () => {
  if (scrubber.valueAsNumber === lastTick) scrubber.value = 0;
  setPlaying(timer === null);
};
document.addEventListener("click", ({ target }) => openEpisode(target.hash));
zoom.checked = playback.episodes[0].views.length > 1;
loadEpisode();
openEpisode(location.hash);
