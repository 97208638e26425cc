import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { signalProcess } from '../../src/tools/lab/child.ts';
import { cleanUpOnExit } from '../../src/tools/lab/cleanup.ts';

const RESTART_DELAY_MS = 1000;

/** One process of an application, with any children. If it exits it is started again, as a supervisor would do. */
export class SupervisedProcess {
  exits = 0;
  #child = null;
  #timer;

  constructor(command, options, { onLine, onExit = () => {}, log }) {
    Object.assign(this, { command, options, onLine, onExit, log });
    this.#start();
  }

  send(line) {
    this.#child?.stdin.write(`${line}\n`);
  }

  get running() {
    return this.#child !== null;
  }

  restart() {
    this.stop();
    this.#start();
  }

  stop() {
    clearTimeout(this.#timer);
    const child = this.#child;
    this.#child = null;
    if (!child) return;
    signalProcess(-child.pid, 'SIGKILL');
    this.dropChore();
    this.onExit();
  }

  #start() {
    const [program, ...args] = this.command;
    const child = (this.#child = spawn(program, args, { ...this.options, detached: true }));
    this.dropChore = cleanUpOnExit(`kill -KILL -${child.pid}`);
    child.stdin.on('error', () => {});
    createInterface(child.stdout).on('line', (line) => this.#child === child && this.onLine(line));
    createInterface(child.stderr).on('line', this.log);
    child.on('exit', (code) => {
      if (this.#child !== child) return;
      this.log(`exited with ${code}`);
      this.exits++;
      this.stop();
      this.#timer = setTimeout(() => this.#start(), RESTART_DELAY_MS);
    });
  }
}
