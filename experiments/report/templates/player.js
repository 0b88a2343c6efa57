"use strict";
// Plays what experiments/report/player.py has written. Names reach the page as text only.
const byId = (id) => document.getElementById(id);
const playback = JSON.parse(byId("playback").textContent);
const { colours } = playback;
const [menu, button, scrubber] = ["episode", "play", "scrubber"].map(byId);
const FONT = "22px system-ui, sans-serif";
let episode, frames, timer = null;

function trace(pen, points) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
}

function drawTraffic(pen, traffic, tick, culprits) {
  const { width, height } = pen.canvas;
  const scenery = playback.sceneries[traffic.scenery];
  const [[left, bottom], [right, top]] = scenery.bounds;
  const scale = Math.min(width / (right - left), height / (top - bottom));
  const pixel = ([x, y]) => [
    width / 2 + (x - (left + right) / 2) * scale,
    height / 2 - (y - (bottom + top) / 2) * scale,
  ];
  const outline = (vehicle, [x, y, heading]) => {
    const [cos, sin] = [Math.cos(heading), Math.sin(heading)];
    trace(pen, playback.outline.map(([along, across]) => {
      const [dx, dy] = [along * vehicle.length, across * vehicle.width];
      return pixel([x + dx * cos - dy * sin, y + dx * sin + dy * cos]);
    }));
    pen.closePath();
  };

  pen.fillStyle = colours.ground;
  pen.fillRect(0, 0, width, height);
  pen.fillStyle = pen.strokeStyle = colours.road;
  pen.lineJoin = "round";
  pen.lineWidth = 1;
  for (const shape of scenery.surfaces) { trace(pen, shape.map(pixel)); pen.fill(); pen.stroke(); }
  pen.lineWidth = playback.trailWidth * scale;
  for (const trail of scenery.trails) { trace(pen, trail.map(pixel)); pen.stroke(); }
  pen.strokeStyle = colours.line;
  pen.lineWidth = 1.5;
  for (const line of scenery.lines) { trace(pen, line.map(pixel)); pen.stroke(); }
  pen.strokeStyle = colours.ego + "55";
  pen.lineWidth = 3;
  trace(pen, traffic.human.poses.map(pixel));
  pen.stroke();

  pen.font = "17px system-ui, sans-serif";
  pen.textAlign = "center";
  for (const vehicle of traffic.vehicles) {
    const pose = vehicle.poses[tick - vehicle.first];
    if (!pose) continue;
    const blamed = culprits.includes(vehicle.id) || (vehicle.id === traffic.hit && tick === episode.ticks);
    pen.fillStyle = vehicle.id === traffic.human.id ? colours.ego : blamed ? colours.alarm : colours.other;
    outline(vehicle, pose);
    pen.fill();
    const [x, y] = pixel(pose);
    pen.fillText(vehicle.id, x, y - Math.max(vehicle.length, vehicle.width) * scale / 2 - 4);
  }
  if (traffic.human.poses[tick]) {
    pen.strokeStyle = colours.human;
    pen.lineWidth = 3;
    outline(traffic.human, traffic.human.poses[tick]);
    pen.stroke();
  }
}

function drawFrame(pen, tick) {
  const last = tick === episode.ticks;
  const frame = frames[last ? frames.length - 1 : Math.floor(tick / episode.film.every)];
  if (!frame.complete) { frame.onload = show; return; }
  const { width, height } = pen.canvas;
  const scale = Math.min(width / frame.width, height / frame.height);
  const [w, h] = [frame.width * scale, frame.height * scale];
  pen.clearRect(0, 0, width, height);
  pen.drawImage(frame, (width - w) / 2, (height - h) / 2, w, h);
}

function drawRewards(pen, tick) {
  const { width, height } = pen.canvas;
  const series = episode.rewards;
  const band = height / series.length;
  const x = (t) => 4 + (width - 8) * t / episode.ticks;
  pen.clearRect(0, 0, width, height);
  pen.font = FONT;
  pen.textAlign = "left";
  series.forEach(([name, values], index) => {
    const low = values.reduce((a, b) => Math.min(a, b), 0);
    const high = values.reduce((a, b) => Math.max(a, b), 0);
    const y = (value) => band * (index + 1) - 8 - (band - 42) * (value - low) / (high - low || 1);
    pen.strokeStyle = colours.road;
    pen.lineWidth = 2;
    trace(pen, [[x(0), y(0)], [x(episode.ticks), y(0)]]);
    pen.stroke();
    pen.fillStyle = pen.strokeStyle = index ? colours.other : colours.ego;
    trace(pen, values.flatMap((value, t) => [[x(t), y(value)], [x(t + 1), y(value)]]));
    pen.stroke();
    const now = values[Math.min(tick, values.length - 1)];
    pen.fillText(`${name}: ${now}   (from ${low} to ${high})`, 12, band * index + 24);
  });
  pen.strokeStyle = colours.human;
  trace(pen, [[x(tick), 0], [x(tick), height]]);
  pen.stroke();
}

function listOptions(decision) {
  byId("options").replaceChildren(...playback.options.map((name, option) => {
    const row = document.createElement("tr");
    row.insertCell().textContent = name;
    const cell = row.insertCell();
    row.classList.toggle("chosen", option === decision.option);
    if (!decision.mask[option]) {
      const conflict = decision.conflicts?.[option];
      cell.className = "masked";
      cell.textContent = conflict ? `vehicle ${conflict[0]} in ${conflict[1]} s` : "masked";
    } else if (decision.chances) {
      cell.className = "chance";
      cell.style.setProperty("--share", `${100 * decision.chances[option]}%`);
      cell.textContent = `${Math.round(100 * decision.chances[option])}%`;
    }
    return row;
  }));
}

function show() {
  const tick = scrubber.valueAsNumber;
  const decision = episode.decisions.findLast((one) => one.tick <= tick);
  const culprits = (decision.conflicts ?? []).filter(Boolean).map(([id]) => id);
  const pen = byId("scene").getContext("2d");
  if (episode.traffic) drawTraffic(pen, episode.traffic, tick, culprits);
  if (episode.film) drawFrame(pen, tick);
  drawRewards(byId("rewards").getContext("2d"), tick);
  listOptions(decision);
  byId("clock").textContent = `tick ${tick} of ${episode.ticks}`;
  byId("state").textContent = [
    episode.states[tick],
    decision.forced && "Nothing was feasible, so the fallback runs.",
    decision.aborted && "The shield aborts this option.",
  ].filter(Boolean).join("\n");
}

function setPlaying(playing) {
  clearInterval(timer);
  timer = playing ? setInterval(advance, 1000 / playback.ticksPerSecond) : null;
  button.textContent = playing ? "Pause" : "Play";
}

function advance() {
  scrubber.stepUp();
  show();
  if (scrubber.valueAsNumber === episode.ticks) setPlaying(false);
}

function load() {
  episode = playback.episodes[menu.selectedIndex];
  frames = (episode.film?.frames ?? []).map((src) => Object.assign(new Image(), { src }));
  byId("scene").hidden = !episode.traffic && !episode.film;
  scrubber.max = episode.ticks;
  scrubber.value = 0;
  setPlaying(false);
  show();
}

menu.append(...playback.episodes.map(({ title }) => new Option(title)));
menu.onchange = load;
scrubber.oninput = show;
button.onclick = () => {
  if (scrubber.valueAsNumber === episode.ticks) scrubber.value = 0;
  setPlaying(timer === null);
};
load();
