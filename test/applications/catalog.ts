// The applications, and how each one's processes are started in the folder `programs`.

export const ADDRESSES = ['sentinel', 'plain'];

/**
 * `fragile`: the worker does not survive, or drops its job, when a connection closes in the middle of a job.
 * `redeliveryMs`: how long it can take until a job is given out again whose worker never received it.
 */
export const APPLICATIONS = {
  ioredis: { writer: ({ node }) => [node, 'node.js', 'ioredis'] },
  'node-redis': { writer: ({ node }) => [node, 'node.js', 'node-redis'] },
  'redis-py': { writer: ({ python }) => [python, 'redis_py.py'] },
  Predis: {
    writer: ({ php, usr }) => [
      php,
      '-n',
      '-d',
      `include_path=${usr}/share/php`,
      '-d',
      'display_errors=stderr',
      'predis.php',
    ],
  },
  Perl: { writer: ({ perl }) => [perl, 'redis.pl'] },
  BullMQ: {
    writer: ({ node }) => [node, 'node.js', 'bullmq'],
    worker: ({ node }) => [node, 'node.js', 'bullmq-worker'],
    redeliveryMs: 65_000,
  },
  Sidekiq: {
    writer: ({ ruby }) => [ruby, 'sidekiq_app.rb'],
    worker: ({ ruby, usr }, key) => [ruby, `${usr}/bin/sidekiq`, '-r', './sidekiq_app.rb', '-q', key],
  },
  Celery: {
    writer: ({ python }) => [python, 'celery_app.py'],
    worker: ({ python }, key, advised) => [
      python,
      '-m',
      'celery',
      '-A',
      'celery_app',
      'worker',
      '--hostname',
      key,
      ...(advised ? ['--without-mingle'] : []),
    ],
    fragile: true,
  },
  RQ: {
    writer: ({ python }) => [python, 'rq_app.py'],
    worker: ({ python, usr }, _key, advised) =>
      advised ? [python, 'rq_app.py', 'work'] : [python, `${usr}/bin/rq`, 'worker', '-c', 'rq_app'],
    fragile: true,
  },
};

export const QUEUES = Object.keys(APPLICATIONS).filter((library) => APPLICATIONS[library].worker);
