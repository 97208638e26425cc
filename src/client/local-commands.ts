/**
 * Commands for one member. They go through a Unix socket in its data directory, so that only those who may change its
 * files may give them. A connection carries one line of JSON each way.
 */
import { once } from 'node:events';
import { chmod, rm } from 'node:fs/promises';
import { connect, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { describeError, errorCode, UserError } from '../base/errors.ts';
import { agentDir } from '../adapters/data-dir/paths.ts';
import { shortPathTo } from '../adapters/data-dir/socket-path.ts';
import { readLines } from '../base/child-process.ts';
import { formatDuration, LONGEST_MS } from '../config/kinds.ts';
import type { ShownSetting } from '../config/show.ts';

const FORMAT = 1;
const SOCKET = 'control.sock';
const MAX_CONNECTIONS = 16;
const TIMEOUT_MS = 10_000;

const orderSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('reload') }),
  z.object({ kind: z.literal('settings') }),
  z.object({ kind: z.literal('maintenance'), on: z.boolean(), timeoutMs: z.number().positive().max(LONGEST_MS) }),
]);

export type LocalCommand = z.infer<typeof orderSchema>;

export interface LocalResults {
  readonly reload: { readonly changed: readonly string[]; readonly needRestart: readonly string[] };
  readonly settings: readonly ShownSetting[];
  /** `primary` is the member that it handed over to, if it did. */
  readonly maintenance: { readonly name: string; readonly changed: boolean; readonly primary: string | null };
}

type Reply<T = unknown> = { readonly result: T } | { readonly message: string; readonly remedy: string };

export class NoAgent extends UserError {}

/** The data directory must be locked, so any socket that is there is a dead agent's. Gives the way to close it. */
export async function serveLocalCommands(
  dataDir: string,
  obey: (order: LocalCommand) => unknown,
): Promise<() => Promise<void>> {
  const folder = await shortPathTo(agentDir(dataDir));
  const path = join(folder.path, SOCKET);
  const server = createServer((socket) => attend(socket, obey));
  server.maxConnections = MAX_CONNECTIONS;
  const close = (): Promise<void> => {
    server.close();
    return folder.close();
  };
  try {
    await rm(path, { force: true });
    await once(server.listen(path), 'listening');
    await chmod(path, 0o660);
  } catch (error) {
    await close();
    throw error;
  }
  // Out of descriptors, say. The command that was not accepted reports it.
  server.on('error', () => {});
  return close;
}

function attend(socket: Socket, obey: (order: LocalCommand) => unknown): void {
  let heard = false;
  const timer = setTimeout(() => socket.destroy(), TIMEOUT_MS);
  socket.on('close', () => clearTimeout(timer));
  readLines(socket, (line) => {
    if (heard) return;
    heard = true;
    clearTimeout(timer);
    void replyTo(line, obey).then((reply) => socket.end(`${JSON.stringify(reply)}\n`, () => socket.destroy()));
  });
}

async function replyTo(line: string, obey: (order: LocalCommand) => unknown): Promise<Reply> {
  let order: LocalCommand;
  try {
    ({ order } = z.object({ format: z.literal(FORMAT), order: orderSchema }).parse(JSON.parse(line)));
  } catch {
    return { message: 'The agent does not know this command.', remedy: 'Use the release that the agent runs.' };
  }
  try {
    return { result: await obey(order) };
  } catch (error) {
    if (error instanceof UserError) return { message: error.message, remedy: error.remedy };
    return { message: describeError(error), remedy: "See the agent's log." };
  }
}

/** Gives an order to the agent that uses this data directory, and throws its refusal. */
export async function sendLocalCommand<T extends LocalCommand>(
  dataDir: string,
  order: T,
): Promise<LocalResults[T['kind']]> {
  const timeoutMs = Math.min(LONGEST_MS, TIMEOUT_MS + (order.kind === 'maintenance' ? order.timeoutMs : 0));
  const socket = await reach(dataDir);
  socket.setTimeout(timeoutMs, () => socket.destroy(new Error(`it was silent for ${formatDuration(timeoutMs)}`)));
  socket.write(`${JSON.stringify({ format: FORMAT, order })}\n`);
  let reply: Reply<LocalResults[T['kind']]>;
  try {
    reply = JSON.parse(await text(socket)) as typeof reply;
  } catch (error) {
    const cause = error instanceof SyntaxError ? 'it closed the connection' : describeError(error);
    throw new UserError(`The agent gave no answer: ${cause}.`, 'See its log, and `redis-autopilot status`.');
  }
  if ('result' in reply) return reply.result;
  throw new UserError(reply.message, reply.remedy);
}

async function reach(dataDir: string): Promise<Socket> {
  try {
    const folder = await shortPathTo(agentDir(dataDir));
    const socket = connect(join(folder.path, SOCKET));
    await once(socket, 'connect').finally(folder.close);
    return socket;
  } catch (error) {
    if (errorCode(error) === 'EACCES') {
      throw new UserError(
        `This user may not command the agent in ${dataDir}.`,
        'Run this as the user that it runs as.',
      );
    }
    throw new NoAgent(
      `No agent is running on the data directory ${dataDir}.`,
      "Run this on the member's host or in its container, with its --data-dir.",
    );
  }
}
