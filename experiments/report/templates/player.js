"use strict";
// The episode player of report.html. Its data comes from `player_data` in ../player.py.
// Names from the data are only ever inserted as text, never as HTML.
const byId = (id) => document.getElementById(id);
const playback = JSON.parse(byId("playback").textContent);
const { colours } = playback;
const [menu, button, scrubber] = ["episode", "play", "scrubber"].map(byId);
const FONT = "22px system-ui, sans-serif";
let episode, frames, timer = null;
let chosen, drawn = [];  // the vehicle whose reservation is shown, and each one's id and pixel

function tracePath(ctx, points) {
  ctx.beginPath();
  for (const [x, y] of points) ctx.lineTo(x, y);
}

// In steering: the route, the goal, and the curve of each lateral aim.
function drawPlans(ctx, pixel, scale, goal, decision) {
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
    const isOpen = optionsOf(aim).some((option) => decision.mask[option]);
    const isChosen = optionsOf(aim).includes(decision.option);
    ctx.strokeStyle = isChosen ? colours.ego : isOpen ? "#1d9a6c" : colours.alarm;
    ctx.lineWidth = isChosen ? 4 : 2;
    tracePath(ctx, curve.map(pixel));
    ctx.stroke();
  });
}

// The numbers of the options that have one of the lateral aims.
function optionsOf(aim) {
  const count = Math.floor(playback.options.length / playback.aims.length);
  return Array.from({ length: count }, (_, speed) => aim * count + speed);
}

// A driving scene from above. The vehicles in `conflictIds` cause an option to be masked.
function drawTraffic(ctx, traffic, tick, conflictIds, decision) {
  const { width, height } = ctx.canvas;
  const scenery = playback.sceneries[traffic.scenery];
  const [[left, bottom], [right, top]] = scenery.bounds;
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
  if (decision.route) drawPlans(ctx, pixel, scale, traffic.human.poses.at(-1), decision);

  const holder = traffic.vehicles.find(({ id }) => id === (chosen ?? traffic.human.id));
  ctx.fillStyle = "#1d9a6c30";
  ctx.strokeStyle = "#1d9a6c";
  ctx.lineWidth = 2;
  for (const pose of decision.reserved?.[holder.id] ?? []) { outline(holder, pose); ctx.fill(); ctx.stroke(); }

  drawn = [];
  ctx.font = "17px system-ui, sans-serif";
  ctx.textAlign = "center";
  for (const vehicle of traffic.vehicles) {
    const pose = vehicle.poses[tick - vehicle.first];
    if (!pose) continue;
    const inConflict = conflictIds.includes(vehicle.id) || (vehicle.id === traffic.hit && tick === episode.ticks);
    ctx.fillStyle = vehicle.id === traffic.human.id ? colours.ego : inConflict ? colours.alarm : colours.other;
    outline(vehicle, pose);
    ctx.fill();
    const [x, y] = pixel(pose);
    drawn.push([vehicle.id, x, y]);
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
function drawFrame(ctx, tick) {
  const last = tick === episode.ticks;
  const frame = frames[last ? frames.length - 1 : Math.floor(tick / episode.film.every)];
  if (!frame.complete) { frame.onload = showTick; return; }
  const { width, height } = ctx.canvas;
  const scale = Math.min(width / frame.width, height / frame.height);
  const [w, h] = [frame.width * scale, frame.height * scale];
  ctx.clearRect(0, 0, width, height);
  ctx.drawImage(frame, (width - w) / 2, (height - h) / 2, w, h);
}

// Each reward over time, in a band of its own, with a cursor at `tick`.
function drawRewards(ctx, tick) {
  const { width, height } = ctx.canvas;
  const series = episode.rewards;
  const band = height / series.length;
  const x = (t) => 4 + (width - 8) * t / episode.ticks;
  ctx.clearRect(0, 0, width, height);
  ctx.font = FONT;
  ctx.textAlign = "left";
  series.forEach(([name, values], index) => {
    const low = values.reduce((a, b) => Math.min(a, b), 0);
    const high = values.reduce((a, b) => Math.max(a, b), 0);
    const y = (value) => band * (index + 1) - 8 - (band - 42) * (value - low) / (high - low || 1);
    ctx.strokeStyle = colours.road;
    ctx.lineWidth = 2;
    tracePath(ctx, [[x(0), y(0)], [x(episode.ticks), y(0)]]);
    ctx.stroke();
    ctx.fillStyle = ctx.strokeStyle = index ? colours.other : colours.ego;
    tracePath(ctx, values.flatMap((value, t) => [[x(t), y(value)], [x(t + 1), y(value)]]));
    ctx.stroke();
    const now = values[Math.min(tick, values.length - 1)];
    ctx.fillText(`${name}: ${now}   (from ${low} to ${high})`, 12, band * index + 24);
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

function listOptions(decision) {
  byId("options").replaceChildren(...playback.options.map((name, option) => {
    const row = document.createElement("tr");
    row.insertCell().textContent = name;
    row.classList.toggle("chosen", option === decision.option);
    describeOption(row.insertCell(), decision, option);
    return row;
  }));
}

// Lane options as a grid: a row for each change of speed, and the aims from left to right.
function tabulateOptions(decision) {
  const table = byId("options");
  const aims = [...playback.aims.keys()].reverse();
  table.className = "grid";
  table.replaceChildren();
  const header = table.insertRow();
  const unit = playback.options[0].match(/, \S+ (\S+)/)[1];
  for (const name of [unit, ...aims.map((aim) => playback.aims[aim])]) header.insertCell().textContent = name;
  for (const speed of optionsOf(0).reverse()) {
    const row = table.insertRow();
    row.insertCell().textContent = playback.options[speed].match(/, (\S+)/)[1];
    for (const option of aims.map((aim) => optionsOf(aim)[speed])) {
      const cell = row.insertCell();
      describeOption(cell, decision, option);
      cell.classList.toggle("chosen", option === decision.option);
    }
  }
}

function showTick() {
  const tick = scrubber.valueAsNumber;
  const decision = episode.decisions.findLast((one) => one.tick <= tick);
  const conflictIds = (decision.conflicts ?? []).filter(Boolean).map(({ vehicle }) => vehicle);
  const breach = episode.breach && tick >= episode.breach.tick && episode.breach;
  if (breach) conflictIds.push(breach.vehicle);
  const ctx = byId("scene").getContext("2d");
  if (episode.traffic) drawTraffic(ctx, episode.traffic, tick, conflictIds, decision);
  if (episode.film) drawFrame(ctx, tick);
  drawRewards(byId("rewards").getContext("2d"), tick);
  (playback.aims ? tabulateOptions : listOptions)(decision);
  byId("clock").textContent = `tick ${tick} of ${episode.ticks}`;
  byId("state").textContent = [
    episode.states[tick],
    decision.forced && "Nothing was feasible, so the fallback runs.",
    decision.aborted && "The shield aborts this option.",
    breach && breach.text,
  ].filter(Boolean).join("\n");
}

function setPlaying(playing) {
  clearInterval(timer);
  timer = playing ? setInterval(advance, 1000 / playback.ticksPerSecond) : null;
  button.textContent = playing ? "Pause" : "Play";
}

function advance() {
  scrubber.stepUp();
  showTick();
  if (scrubber.valueAsNumber === episode.ticks) setPlaying(false);
}

function loadEpisode() {
  episode = playback.episodes[menu.selectedIndex];
  frames = (episode.film?.frames ?? []).map((src) => Object.assign(new Image(), { src }));
  byId("scene").hidden = !episode.traffic && !episode.film;
  chosen = undefined;
  scrubber.max = episode.ticks;
  scrubber.value = 0;
  setPlaying(false);
  showTick();
}

menu.append(...playback.episodes.map(({ title }) => new Option(title)));
menu.onchange = loadEpisode;
byId("scene").onclick = ({ target, offsetX, offsetY }) => {
  const zoom = target.width / target.clientWidth;
  const distance = ([, x, y]) => Math.hypot(x - offsetX * zoom, y - offsetY * zoom);
  chosen = drawn.toSorted((a, b) => distance(a) - distance(b))[0]?.[0];
  showTick();
};
scrubber.oninput = showTick;
button.onclick = () => {
  if (scrubber.valueAsNumber === episode.ticks) scrubber.value = 0;
  setPlaying(timer === null);
};
loadEpisode();
