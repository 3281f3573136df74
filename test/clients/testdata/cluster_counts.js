// Works on shards, round after round, through the library that its first argument names. It answers
// each line with "ok": "go on" after two more rounds, "stop" once it has stopped, and "recover" once every shard serves it.
import assert from 'node:assert/strict';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

const KEYS = 40;

const [library, ...ports] = process.argv.slice(2);
const seeds = ports.map((port) => ({ host: '127.0.0.1', port: Number(port) }));
const keys = Array.from({ length: KEYS }, (_, i) => `${library}:${i}`);
let rounds = 0;
let isCounting = true;
const onError = (error) => (isCounting ? assert.ifError(error) : console.error(error.message));

// Half of the counters are incremented at once, and meanwhile the others in turn.
function counter(client) {
  const increment = async (key) => assert.equal(await client.incr(key), rounds + 1, key);
  async function inTurn() {
    for (const key of keys.slice(KEYS / 2)) await increment(key);
  }
  return {
    round: () => Promise.all([inTurn(), ...keys.slice(0, KEYS / 2).map(increment)]),
    probe: () => Promise.all(keys.map((key) => client.set(`${key}:probe`, 'here'))),
  };
}

async function ioredis() {
  const { Cluster } = await import('ioredis');
  return new Cluster(seeds).on('error', onError);
}

async function nodeRedis() {
  const { createCluster } = await import('redis');
  return createCluster({ rootNodes: seeds.map((socket) => ({ socket })) }).on('error', onError).connect();
}

// The queues' slots are 3300, 7365, 12182 and 15495. Each has a job in each round, which must run once.
async function bullmq() {
  const { Queue, Worker } = await import('bullmq');
  const connection = await ioredis();
  const queues = ['{b}', '{c}', '{foo}', '{a}'].map((name) => {
    const runs = {};
    const work = async (job) => { runs[job.name] = (runs[job.name] ?? 0) + 1; };
    new Worker(name, work, { connection }).on('error', onError);
    return { queue: new Queue(name, { connection }).on('error', onError), runs };
  });
  async function runJob({ queue, runs }, name) {
    const job = await queue.add(name, {}, { delay: rounds % 2 * 20 });
    while (!await job.isCompleted()) await sleep(20);
    return runs;
  }
  return {
    round: () => Promise.all(queues.map(async (each) => {
      assert.deepEqual(Object.values(await runJob(each, `job-${rounds}`)), Array(rounds + 1).fill(1));
    })),
    probe: () => Promise.all(queues.map((each) => runJob(each, 'probe'))),
  };
}

const { round, probe } = await {
  ioredis: async () => counter(await ioredis()),
  'node-redis': async () => counter(await nodeRedis()),
  bullmq,
}[library]();

async function count() {
  for (; isCounting; rounds++) await round().then(() => sleep(10));
}
const counting = count();

const steps = {
  async 'go on'() {
    for (const goal = rounds + 2; rounds < goal;) await sleep(10);
  },
  async stop() {
    isCounting = false;
    await counting;
  },
  async recover() {
    while (!await probe().catch(onError)) await sleep(50);
  },
};
for await (const line of createInterface({ input: process.stdin })) {
  await steps[line]();
  console.log('ok');
}
process.exit();
