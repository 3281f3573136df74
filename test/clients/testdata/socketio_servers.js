// Two socket.io servers, each on a node of its own, find each other's sockets, before
// and after the leader is killed. Both of the Redis adapter's forms are tried.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createAdapter, createShardedAdapter } from '@socket.io/redis-adapter';
import { Redis } from 'ioredis';
import { Server } from 'socket.io';
import { io as connect } from 'socket.io-client';

const ports = process.argv.slice(2).map(Number);
const patience = 60_000;

// start returns a server that has one client, once its subscriptions are confirmed.
async function start(makeAdapter, port) {
  const publisher = new Redis({ port, host: '127.0.0.1' });
  const subscriber = publisher.duplicate();
  const http = createServer().listen(0, '127.0.0.1');
  await once(http, 'listening');
  const server = new Server(http, { adapter: makeAdapter(publisher, subscriber, { requestsTimeout: patience }) });
  const client = connect(`http://127.0.0.1:${http.address().port}`, { transports: ['websocket'] });
  client.on('greeting', (answer) => answer(client.id));
  await once(client, 'connect');
  await subscriber.ping();
  return { server, client };
}

async function check(sites) {
  const everyone = sites.map(({ client }) => client.id).sort();
  for (const { server } of sites) {
    const sockets = await server.fetchSockets();
    assert.deepEqual(sockets.map(({ id }) => id).sort(), everyone);
    const answers = await server.timeout(patience).emitWithAck('greeting');
    assert.deepEqual(answers.sort(), everyone);
  }
}

const groups = [];
for (const makeAdapter of [createAdapter, createShardedAdapter]) {
  groups.push(await Promise.all(ports.map((port) => start(makeAdapter, port))));
}
await Promise.all(groups.map(check));
console.log('kill the leader');
await once(process.stdin, 'data');

// The sharded adapter waits only 5 s, which an election on a busy machine can outlast.
await Promise.all(ports.map((port) => new Redis({ port, host: '127.0.0.1' }).set('elected', 'yes')));
await Promise.all(groups.map(check));
process.exit(0);
