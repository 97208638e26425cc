"""Enqueues jobs, and is the configuration of `rq worker -c rq_app`. With `work`, it is a worker itself."""
import sys

from common import HOST, KEY, MASTER_NAME, PASSWORD, SENTINELS, connect, report, serve

QUEUES = [KEY]
if SENTINELS:
    SENTINEL = {'INSTANCES': SENTINELS, 'MASTER_NAME': MASTER_NAME, 'PASSWORD': PASSWORD}
else:
    REDIS_HOST, REDIS_PASSWORD = HOST, PASSWORD

if sys.argv[1:] == ['work']:
    from rq import Worker

    Worker(QUEUES, connection=connect(), default_worker_ttl=17).work()
elif __name__ == '__main__':
    from rq import Queue

    queue = Queue(KEY, connection=connect())
    serve(lambda job_id: queue.enqueue(report, job_id))
