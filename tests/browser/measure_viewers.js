// Holds a run's event stream open many times, as its page does, and times each line from its provisioner to each viewer.

import { open } from "node:fs/promises";
import http from "node:http";
import { createInterface } from "node:readline";
import { setTimeout as pause } from "node:timers/promises";

import { facts } from "./support.js";

const [LINES, BETWEEN_LINES_MS, HEARTBEAT_MS] = [100, 230, 15_000];
const get = (path) => new Promise((resolve) => http.get(facts.url + path, { headers: { cookie: facts.cookie } }, resolve));
const delays = [];

async function watch() {
  const events = await get(`${facts.run}/events`);
  createInterface(events).on("line", (line) => {
    if (line === "event: changed") get(facts.run).then((page) => page.resume());
    if (line.startsWith('data: {"phase"')) for (const [, at] of line.matchAll(/written at ([\d.]+)/g)) delays.push(performance.now() - at);
  });
}

// People do not all arrive in one instant, so neither do their pages' refreshes.
for (let viewer = 0; viewer < facts.viewers; viewer++) await Promise.all([watch(), pause(facts.viewers > 1 ? HEARTBEAT_MS / facts.viewers : 0)]);
const gate = await open(facts.gate, "w");
for (let line = 0; line < LINES; line++) await Promise.all([gate.write(`written at ${performance.now()}\n`), pause(BETWEEN_LINES_MS)]);
await pause(2000);
delays.sort((a, b) => a - b);
console.log(JSON.stringify({ lost: LINES * facts.viewers - delays.length, median: delays[delays.length >> 1], p95: delays[Math.floor(delays.length * 0.95)] }));
process.exit();
