// Everyday jobs through node-redis, in both protocols.

import { deepEqual, equal, rejects } from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { createClient, WatchError } from "redis";
import { address } from "./common.js";

for (const RESP of /** @type {const} */ ([2, 3])) {
  const client = await createClient({ socket: address, RESP, name: "job" }).connect();
  const other = await client.duplicate().connect();
  await client.flushAll();
  equal(await client.clientGetName(), "job");

  await Promise.all(Array.from({ length: 1000 }, (_, user) => client.setBit("seen", user * 7, 1)));
  equal(await client.bitCount("seen"), 1000);
  await client.pfAdd("visitors", ["ann", "bob", "ann"]);
  equal(await client.pfCount("visitors"), 2);
  await client.geoAdd("shops", [
    { longitude: 5, latitude: 45, member: "here" },
    { longitude: 9, latitude: 45, member: "far" },
  ]);
  deepEqual(await client.geoSearch("shops", "here", { radius: 20, unit: "km" }), ["here"]);
  await client.zAdd("ranks", { score: 1.5, value: "ann" });
  deepEqual(await client.zRangeWithScores("ranks", 0, -1), [{ value: "ann", score: 1.5 }]);
  await client.hSet("user", { name: "Ann" });
  deepEqual({ ...(await client.hGetAll("user")) }, { name: "Ann" });

  deepEqual(await client.multi().set("stock", 5).decr("stock").exec(), ["OK", 4]);
  await client.watch("stock");
  await other.decr("stock");
  await rejects(client.multi().set("stock", 0).exec(), WatchError);
  equal(await client.eval("return redis.call('GET', KEYS[1])", { keys: ["stock"] }), "3");

  const keys = [];
  for await (const page of client.scanIterator({ MATCH: "s*", COUNT: 2 })) keys.push(...page);
  deepEqual(new Set(keys), new Set(["seen", "shops", "stock"]));

  const inbox = new EventEmitter();
  await other.subscribe("news", (text) => inbox.emit("news", text));
  const [heard] = await Promise.all([once(inbox, "news"), client.publish("news", "hello")]);
  deepEqual(heard, ["hello"]);
  await Promise.all([client.close(), other.close()]);
}
