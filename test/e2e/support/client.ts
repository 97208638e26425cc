import { startRemote } from './remote.ts';
import { until } from './shell.ts';

/** Starts client-program.ts. `command` runs the arguments that follow it in a container, with input attached. */
export async function startClient(command, host, password) {
  const { ask, stop } = await startRemote(command, 'client-program.ts');
  const progress = () => until(`a confirmed write through ${host}`, () => ask('confirms'));

  await ask('start', { host, redisPort: 6379, password });
  await progress();
  return {
    progress,
    confirmWith: (count) => ask('confirmWith', count),
    stop,
    /** Waits until writes go through, then prints and gives what became of them. */
    async verdict(step) {
      await progress();
      const verdict = await until('a verdict', () => ask('verdict'));
      const { outageMs, acknowledged, lost, lostConfirmed } = verdict;
      console.log(
        `${step}: outage ${outageMs} ms through ${host}; ` +
          `${acknowledged} writes acknowledged, ${lost} lost, ${lostConfirmed} of those confirmed`,
      );
      return verdict;
    },
  };
}
