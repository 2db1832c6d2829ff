// A proxy in front of the server that keeps every byte that a browser is sent, streams included.

import { once } from "node:events";
import http from "node:http";

export async function wiretap(target) {
  const answers = [];
  const server = http.createServer((request, response) => {
    const pieces = [];
    answers.push({ path: request.url, pieces });
    const forwarded = http.request(target + request.url, { method: request.method, headers: request.headers, agent: false }, (answer) => {
      response.writeHead(answer.statusCode, answer.rawHeaders).flushHeaders();
      answer.on("data", (piece) => pieces.push(piece)).pipe(response);
    });
    request.pipe(forwarded.on("error", () => response.destroy()));
    response.on("close", () => forwarded.destroy());
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    /** The paths whose answers had the text. */
    carried: (text) => answers.filter(({ pieces }) => Buffer.concat(pieces).includes(text)).map(({ path }) => path),
    bytes: () => answers.flatMap(({ pieces }) => pieces).reduce((sum, piece) => sum + piece.length, 0),
  };
}
