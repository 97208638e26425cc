#!/bin/sh
# Puts VIRTUAL_IP on VIRTUAL_IP_INTERFACE if this member takes writes, and takes it off otherwise.
set -eu
: "${VIRTUAL_IP:?}" "${VIRTUAL_IP_INTERFACE:?}"

# A /32 adds no route, so the host never uses it for connections of its own.
address=$VIRTUAL_IP/32

if [ "${AUTOPILOT_WRITABLE:-false}" = true ]; then
  ip -4 address replace "$address" dev "$VIRTUAL_IP_INTERFACE"
  # The announcements take seconds. They go on in the background, so that they never delay the next run.
  arping -q -U -c 3 -I "$VIRTUAL_IP_INTERFACE" "$VIRTUAL_IP" &
else
  held=$(ip -4 address show dev "$VIRTUAL_IP_INTERFACE" to "$address")
  if [ -n "$held" ]; then ip -4 address delete "$address" dev "$VIRTUAL_IP_INTERFACE"; fi
fi
