"""What the Python applications share. See ../README.md."""
import os
import sys

KEY = os.environ['KEY']
HOST = os.environ.get('HOST')
MASTER_NAME = os.environ.get('MASTER_NAME')
PASSWORD = os.environ.get('PASSWORD')
SENTINELS = [(host, int(port)) for host, port in (each.split(':') for each in os.environ.get('SENTINELS', '').split(',') if each)]
ADVISED = 'ADVISED' in os.environ
TIMEOUTS = {'socket_connect_timeout': 1, 'socket_timeout': 3} if ADVISED else {}


def connect():
    import redis

    if SENTINELS:
        return redis.Sentinel(SENTINELS, **TIMEOUTS).master_for(MASTER_NAME, password=PASSWORD)
    return redis.Redis(HOST, password=PASSWORD, **TIMEOUTS)


def serve(write):
    for line in sys.stdin:
        try:
            write(line.strip())
            print('ok', flush=True)
        except Exception as error:
            print('failed', repr(error), flush=True)


def report(job_id):
    # Celery puts its log in the place of sys.stdout.
    os.write(1, f'ran {job_id}\n'.encode())
