// Finds the master by ioredis's Sentinel mode, before and after it is killed.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Redis } from 'ioredis';

const sentinels = process.argv.slice(2).map((port) => ({ host: '127.0.0.1', port: Number(port) }));
const master = new Redis({ sentinels, name: 'any-name', maxRetriesPerRequest: null });
master.on('error', console.error); // its connection is about to break

assert.equal(await master.set('k', 'before'), 'OK');
console.log('kill the leader');
await once(process.stdin, 'data');

assert.equal(await master.get('k'), 'before');
assert.equal(await master.set('k', 'after'), 'OK');
master.disconnect();
process.stdin.destroy();
