// A BullMQ application that is told, line by line, to "start PORT", "stop" and "finish".
// It answers each line with "ok", and at the end checks that every job has run as often as planned.
import assert from 'node:assert/strict';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { Queue, Worker } from 'bullmq';

const planned = {};
const runs = {};
let queue, worker, producing, isProducing;

async function add(options = {}, failures = 0) {
  const name = `job-${Object.keys(planned).length}`;
  planned[name] = failures + 1;
  await queue.add(name, { failures }, { ...options, attempts: failures + 1, backoff: 100 });
}

async function produce() {
  for (let i = 0; isProducing; i++) {
    await add({ priority: i % 3 });
    await add({ delay: 300 });
    await add({ removeOnComplete: i % 2 === 0 }, 1);
    await sleep(10);
  }
}

async function start(port) {
  const connection = { host: '127.0.0.1', port: Number(port) };
  queue = new Queue('work', { connection });
  worker = new Worker('work', async (job) => {
    runs[job.name] = (runs[job.name] ?? 0) + 1;
    await sleep(2);
    if (runs[job.name] <= job.data.failures) throw new Error('a planned failure');
  }, { connection, concurrency: 8 });
  for (const part of [queue, worker]) part.on('error', assert.ifError);
  isProducing = true;
  producing = produce();
}

async function stopProducing() {
  isProducing = false;
  await producing;
}

// It leaves jobs waiting and delayed, so that each move has some to carry.
async function stop() {
  await Promise.all([stopProducing(), worker.close()]);
  for (let i = 0; i < 10; i++) await add({ delay: i * 50 });
  await queue.close();
}

async function finish() {
  await stopProducing();
  while (await queue.getJobCountByTypes('waiting', 'prioritized', 'delayed', 'active') > 0) await sleep(20);
  assert.equal(await queue.getFailedCount(), 0);
  await Promise.all([worker.close(), queue.close()]);
  assert.deepEqual(runs, planned);
  process.stdin.destroy();
}

for await (const line of createInterface({ input: process.stdin })) {
  const [step, port] = line.split(' ');
  await { start, stop, finish }[step](port);
  console.log('ok');
  if (step === 'finish') break;
}
