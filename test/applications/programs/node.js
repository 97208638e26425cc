// Usage: node.js ioredis | node-redis | bullmq | bullmq-worker. See ../README.md.
import { createInterface } from 'node:readline';

const { KEY, HOST, SENTINELS, MASTER_NAME, PASSWORD: password } = process.env;
const sentinels = SENTINELS?.split(',').map((address) => {
  const [host, port] = address.split(':');
  return { host, port: Number(port) };
});
const connection = sentinels ? { sentinels, name: MASTER_NAME, password } : { host: HOST, password };
// Without a listener, node-redis ends the process.
const log = (error) => console.error(error.message);

async function serve(write) {
  for await (const id of createInterface(process.stdin)) {
    console.log(
      await write(id).then(
        () => 'ok',
        (error) => `failed ${error.message.split('\n')[0]}`,
      ),
    );
  }
}

const programs = {
  async ioredis() {
    const { Redis } = await import('ioredis');
    const redis = new Redis(connection).on('error', log);
    await serve((id) => redis.rpush(KEY, id));
  },
  async 'node-redis'() {
    const { createClient, createSentinel } = await import('redis');
    const redis = sentinels
      ? createSentinel({ name: MASTER_NAME, sentinelRootNodes: sentinels, nodeClientOptions: { password } })
      : createClient({ socket: { host: HOST }, password });
    await redis.on('error', log).connect();
    await serve((id) => redis.rPush(KEY, id));
  },
  async bullmq() {
    const { Queue } = await import('bullmq');
    const queue = new Queue(KEY, { connection }).on('error', log);
    await serve((id) => queue.add('job', { id }));
  },
  async 'bullmq-worker'() {
    const { Worker } = await import('bullmq');
    new Worker(KEY, async ({ data }) => console.log(`ran ${data.id}`), { connection }).on('error', log);
  },
};

void programs[process.argv[2]]();
