// For each line of input, writes through ioredis's Sentinel mode until that works.
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import { Redis } from 'ioredis';

const [password, ...ports] = process.argv.slice(2);
const sentinels = ports.map((port) => ({ host: '127.0.0.1', port: Number(port) }));
const master = new Redis({ sentinels, name: 'mymaster', password, sentinelPassword: password });
master.on('error', console.error);

for await (const _ of createInterface({ input: process.stdin })) {
  while (!(await master.set('ioredis', 'here').catch(console.error))) {
    await setTimeout(50);
  }
  console.log('served');
}
master.disconnect();
