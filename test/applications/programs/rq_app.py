"""Enqueues jobs, and is the configuration of `rq worker -c rq_app`."""
from common import ADVISED, HOST, KEY, MASTER_NAME, PASSWORD, SENTINELS, connect, report, serve

QUEUES = [KEY]
if SENTINELS:
    SENTINEL = {'INSTANCES': SENTINELS, 'MASTER_NAME': MASTER_NAME, 'PASSWORD': PASSWORD}
    if ADVISED:
        SENTINEL['SOCKET_TIMEOUT'] = 3
else:
    REDIS_HOST, REDIS_PASSWORD = HOST, PASSWORD

if __name__ == '__main__':
    from rq import Queue

    queue = Queue(KEY, connection=connect())
    serve(lambda job_id: queue.enqueue(report, job_id))
