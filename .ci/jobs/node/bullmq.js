// A BullMQ worker: priorities, a delay, retries and a flow. Its queues are Lua scripts.

import { deepEqual, equal, rejects } from "node:assert/strict";
import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";
import { address } from "./common.js";

const options = { connection: address };
const queue = new Queue("sums", options);
const events = new QueueEvents("sums", { ...options, lastEventId: "0" });
const flows = new FlowProducer(options);

const jobs = await queue.addBulk([
  { name: "low", data: { value: 1 }, opts: { priority: 9 } },
  { name: "high", data: { value: 2.5 }, opts: { priority: 1 } },
]);

/** @type {string[]} */
const order = [];
/** @param {import("bullmq").Job<{ value: number, failures?: number }>} job */
async function work(job) {
  order.push(job.name);
  if (job.attemptsMade < (job.data.failures ?? 0)) throw new Error("not yet");
  const parts = Object.values(await job.getChildrenValues());
  return parts.reduce((sum, part) => sum + part, job.data.value);
}
const worker = new Worker("sums", work, options);

deepEqual(await Promise.all(jobs.map((job) => job.waitUntilFinished(events))), [1, 2.5]);
deepEqual(order, ["high", "low"]);

const retries = { attempts: 3, backoff: 20, delay: 50 };
const late = await queue.add("late", { value: 3, failures: 2 }, retries);
equal(await late.waitUntilFinished(events), 3);
const hopeless = await queue.add("hopeless", { value: 0, failures: 3 }, retries);
await rejects(hopeless.waitUntilFinished(events), /not yet/);

/** @param {number} value */
const step = (value) => ({ name: "step", queueName: "sums", data: { value } });
const flow = await flows.add({ ...step(100), children: [step(20), step(3)] });
equal(await flow.job.waitUntilFinished(events), 123);

const counts = await queue.getJobCounts("completed", "failed", "active", "delayed");
deepEqual(counts, { completed: 6, failed: 1, active: 0, delayed: 0 });
equal((await queue.getWorkers()).length, 1);
await worker.close();
await queue.obliterate();
equal(await queue.getCompletedCount(), 0);
await Promise.all([queue.close(), events.close(), flows.close()]);
