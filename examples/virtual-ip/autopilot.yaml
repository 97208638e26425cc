store: consul://127.0.0.1:8500
group: redis
bootstrapExpect: 3
logFormat: text
# systemd sets these two variables.
dataDir: ${STATE_DIRECTORY}
redisPasswordFile: ${CREDENTIALS_DIRECTORY}/password
# There is no `bind`: Redis must listen on all addresses, since the virtual one comes and goes.
hooks:
  onChange: [virtual-ip.sh]
