from common import KEY, connect, serve

client = connect()
serve(lambda job_id: client.rpush(KEY, job_id))
