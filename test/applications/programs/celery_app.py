"""Sends tasks, and is the application of `celery -A celery_app worker`."""
from celery import Celery
from common import HOST, KEY, MASTER_NAME, PASSWORD, SENTINELS, report, serve

login = f':{PASSWORD}@' if PASSWORD else ''
if SENTINELS:
    app = Celery(broker=';'.join(f'sentinel://{login}{host}:{port}' for host, port in SENTINELS))
    app.conf.broker_transport_options = {'master_name': MASTER_NAME}
else:
    app = Celery(broker=f'redis://{login}{HOST}')
app.conf.task_default_queue = KEY
job = app.task(report, name='job')

if __name__ == '__main__':
    serve(job.delay)
