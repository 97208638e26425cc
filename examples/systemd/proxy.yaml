group: redis
# The members' hosts.
peers: [redis-0, redis-1, redis-2]
# On a member's host, Redis and the agent have these two ports, so choose others.
proxyListen: 127.0.0.1:6379
httpPort: 8008
logFormat: text
# systemd sets this variable.
redisPasswordFile: ${CREDENTIALS_DIRECTORY}/password
