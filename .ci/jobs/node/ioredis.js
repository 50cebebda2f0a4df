// Everyday jobs through ioredis.

import { deepEqual, equal, rejects } from "node:assert/strict";
import { once } from "node:events";
import { Redis } from "ioredis";
import { address } from "./common.js";

const client = new Redis({ ...address, db: 3 });
const other = client.duplicate();
await Promise.all([once(client, "ready"), once(other, "ready")]);

const pipeline = client.pipeline();
for (let user = 0; user < 1000; user++) pipeline.setbit(`day:${user % 10}`, user, 1);
deepEqual(await pipeline.exec(), Array(1000).fill([null, 0]));
await client.bitop("OR", "week", "day:0", "day:1", "day:2");
equal(await client.bitcount("week"), 300);
equal(new Set((await client.scanStream({ match: "day:*" }).toArray()).flat()).size, 10);

const bytes = Buffer.from([0, 13, 10, 255]);
await client.set("bytes", bytes);
deepEqual(await client.getBuffer("bytes"), bytes);
await rejects(client.incr("bytes"), /not an integer/);
deepEqual(await client.multi().hset("user", { name: "Ann" }).hgetall("user").exec(), [
  [null, 1],
  [null, { name: "Ann" }],
]);

const sha = String(await client.script("LOAD", "return redis.call('INCRBY', KEYS[1], ARGV[1])"));
equal(await client.evalsha(sha, 1, "hits", 5), 5);

const [popped] = await Promise.all([other.blpop("jobs", 60), client.rpush("jobs", "first")]);
deepEqual(popped, ["jobs", "first"]);
await other.subscribe("news");
const [heard] = await Promise.all([once(other, "message"), client.publish("news", "hello")]);
deepEqual(heard, ["news", "hello"]);

// It reconnects by itself, and selects its database again.
await other.unsubscribe();
await Promise.all([once(client, "ready"), other.client("KILL", "ID", await client.client("ID"))]);
equal(await client.get("hits"), "5");
await Promise.all([client.quit(), other.quit()]);
