// Usage: node.js ioredis | node-redis | bullmq | bullmq-worker. See ../README.md.
import { createInterface } from 'node:readline';

const { KEY, HOST, SENTINELS, MASTER_NAME, PASSWORD: password, ADVISED } = process.env;
const sentinels = SENTINELS?.split(',').map((address) => {
  const [host, port] = address.split(':');
  return { host, port: Number(port) };
});
const advised = (settings) => (ADVISED ? settings : {});
const ioredisOptions = (socketTimeout) => ({
  ...(sentinels ? { sentinels, name: MASTER_NAME, ...advised({ failoverDetector: true }) } : { host: HOST }),
  password,
  ...advised({ connectTimeout: 1000, socketTimeout }),
});
const socket = advised({ connectTimeout: 1000, socketTimeout: 3000, reconnectStrategy: 100 });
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
    const redis = new Redis(ioredisOptions(3000)).on('error', log);
    await serve((id) => redis.rpush(KEY, id));
  },
  async 'node-redis'() {
    const { createClient, createSentinel } = await import('redis');
    const redis = sentinels
      ? createSentinel({
          name: MASTER_NAME,
          sentinelRootNodes: sentinels,
          nodeClientOptions: { password },
          ...advised({ sentinelClientOptions: { pingInterval: 1000, socket } }),
        })
      : createClient({ password, socket: { host: HOST, ...socket }, ...advised({ pingInterval: 1000 }) });
    await redis.on('error', log).connect();
    await serve((id) => redis.rPush(KEY, id));
  },
  async bullmq() {
    const { Queue } = await import('bullmq');
    const queue = new Queue(KEY, { connection: ioredisOptions(3000) }).on('error', log);
    await serve((id) => queue.add('job', { id }));
  },
  async 'bullmq-worker'() {
    const { Worker } = await import('bullmq');
    new Worker(KEY, async ({ data }) => console.log(`ran ${data.id}`), { connection: ioredisOptions(12_000) }).on(
      'error',
      log,
    );
  },
};

void programs[process.argv[2]]();
