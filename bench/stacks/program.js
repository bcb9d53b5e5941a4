// Hot code in a worker, HTTP with fetch (and so WebAssembly), and a child process.
"use strict";
const { execFileSync } = require("node:child_process");
const { once } = require("node:events");
const http = require("node:http");
const { Worker, isMainThread, parentPort } = require("node:worker_threads");

const size = Number(process.env.SIZE);

function work(rounds) {
  const counts = new Map();
  for (let i = 0; i < rounds; i++) {
    const key = `k${(i * 31) % 5003}`;
    counts.set(key, (counts.get(key) ?? 0) + (i % 7));
  }
  return JSON.stringify([...counts].sort()).length;
}

async function main() {
  const server = http.createServer((request, response) => response.end(request.url));
  await once(server.listen(0, "127.0.0.1"), "listening");
  let total = 0;
  for (let i = 0; i < 5 * size; i++) {
    const response = await fetch(`http://127.0.0.1:${server.address().port}/${i}`);
    total += (await response.text()).length;
  }
  server.close();
  server.closeAllConnections();
  console.log(total, await once(new Worker(__filename), "message"));
  console.log(execFileSync("echo", ["from a child"], { encoding: "utf8" }));
}

if (isMainThread) {
  main();
} else {
  parentPort.postMessage(work(200000 * size));
}
