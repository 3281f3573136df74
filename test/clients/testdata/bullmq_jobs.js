// Submits BullMQ jobs on one node and works them on another, through a leader kill.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { FlowProducer, Queue, QueueEvents, Worker } from 'bullmq';

const DELAY_MS = 1000;

const [near, far] = process.argv.slice(2).map((port) => ({ connection: { host: '127.0.0.1', port: Number(port) } }));
const runs = {};
const queue = new Queue('work', near);
const flows = new FlowProducer(near);
const events = new QueueEvents('work', { ...near, lastEventId: '0' });
const worker = new Worker('work', async (job) => {
  runs[job.name] = (runs[job.name] ?? 0) + 1;
  if (runs[job.name] <= job.data.failures) throw new Error('a planned failure');
  if (job.name === 'spanning') {
    console.log('kill the leader');
    await once(process.stdin, 'data');
    await job.updateProgress(50);
  }
  return Date.now();
}, { ...far, concurrency: 4 });

const parts = [queue, flows, events, worker];
for (const part of parts) {
  part.on('error', assert.ifError);
  await part.waitUntilReady();
}

queue.setMaxListeners(0); // each awaited job adds one
const plainNames = Array.from({ length: 40 }, (_, i) => `plain-${i}`);
const submitted = Date.now();
const delayed = await queue.add('delayed', {}, { delay: DELAY_MS });
const retried = await queue.add('retried', { failures: 2 }, { attempts: 3, backoff: { type: 'exponential', delay: 200 } });
const hopeless = await queue.add('hopeless', { failures: 99 }, { attempts: 2, backoff: 200 });
const { job: parent } = await flows.add({ name: 'parent', queueName: 'work', children: [{ name: 'spanning', queueName: 'work' }] });
const plain = await queue.addBulk(plainNames.map((name, i) => ({ name, data: {}, opts: { priority: i % 3 } })));

const [delayedAt] = await Promise.all([
  ...[delayed, retried, parent, ...plain].map((job) => job.waitUntilFinished(events)),
  assert.rejects(hopeless.waitUntilFinished(events), /a planned failure/),
]);

const ranOnce = ['delayed', 'parent', 'spanning', ...plainNames];
assert.deepEqual(runs, { retried: 3, hopeless: 2, ...Object.fromEntries(ranOnce.map((name) => [name, 1])) });
assert.ok(delayedAt >= submitted + DELAY_MS);
assert.deepEqual(await queue.getJobCounts('completed', 'failed', 'active', 'delayed'),
  { completed: ranOnce.length + 1, failed: 1, active: 0, delayed: 0 });

await Promise.all(parts.map((part) => part.close()));
process.stdin.destroy();
