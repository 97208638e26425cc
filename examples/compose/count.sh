#!/bin/sh
# An application that knows one address and nothing of failovers.
trap exit TERM INT
while true; do
  if count=$(redis-cli -e -h redis INCR count 2>&1); then
    echo "count $count"
  else
    echo "failed: ${count:-no answer}"
  fi
  sleep 0.5
done
