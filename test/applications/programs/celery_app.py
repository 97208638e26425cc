"""Sends tasks, and is the application of `celery -A celery_app worker`."""
import socket

from celery import Celery
from common import ADVISED, HOST, KEY, MASTER_NAME, PASSWORD, SENTINELS, TIMEOUTS, report, serve

login = f':{PASSWORD}@' if PASSWORD else ''
if SENTINELS:
    app = Celery(broker=';'.join(f'sentinel://{login}{host}:{port}' for host, port in SENTINELS))
    app.conf.broker_transport_options = {'master_name': MASTER_NAME}
else:
    app = Celery(broker=f'redis://{login}{HOST}')
if ADVISED:
    keepalive = {socket.TCP_KEEPIDLE: 1, socket.TCP_KEEPINTVL: 1, socket.TCP_KEEPCNT: 3, socket.TCP_USER_TIMEOUT: 3000}
    app.conf.broker_transport_options.update(TIMEOUTS, socket_keepalive=True, socket_keepalive_options=keepalive)
app.conf.task_default_queue = KEY
job = app.task(report, name='job')

if __name__ == '__main__':
    serve(job.delay)
