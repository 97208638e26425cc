import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { createServer } from 'node:net';
import { UserError } from '../../base/errors.ts';

// Below the ephemeral range of Linux and macOS, so that no outgoing connection takes a port while its server is down.
const FIRST_PORT = 10_000;
const PORT_COUNT = 10_000;
const ATTEMPTS = 500;

/**
 * A TCP port that is free, and that no other caller on this host gets while this process lives. The claim is a UDP
 * socket `PORT_COUNT` higher, which the kernel grants to one process and takes back however that process ends.
 */
export async function freePort(): Promise<number> {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const port = FIRST_PORT + randomInt(PORT_COUNT);
    if ((await claim(port + PORT_COUNT)) && (await canListen(port))) return port;
  }
  throw new UserError(
    `Found no free port from ${FIRST_PORT} to ${FIRST_PORT + PORT_COUNT - 1}.`,
    'Stop the servers that earlier runs left behind, and check that the loopback interface is up.',
  );
}

function claim(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const socket = createSocket('udp4').unref();
    socket.once('error', () => socket.close(() => resolve(false)));
    socket.bind({ port, address: '127.0.0.1', exclusive: true }, () => resolve(true));
  });
}

function canListen(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer();
    server.once('error', () => resolve(false));
    server.listen({ port, exclusive: true }, () => server.close(() => resolve(true)));
  });
}
