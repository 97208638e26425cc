// A container can neither kill its own first process nor change its routes, so a pod on the same node does both.
// It touches only processes in the control group of a container that it is given.
import { afterAll, beforeAll } from 'vitest';
import { Namespace } from './cluster.ts';
import { IMAGES } from './shell.ts';

export function usePodFaults(space) {
  const tools = new Namespace();
  beforeAll(() => tools.create('privileged'));
  afterAll(() => tools.remove());

  /** Runs a script with the ids of a container's processes as its arguments. */
  async function withProcesses(podName, containerName, script) {
    const { spec, status } = await space.get('pods', podName);
    const id = status.containerStatuses.find(({ name }) => name === containerName).containerID.split('://')[1];
    const name = `faults-${spec.nodeName.replaceAll('.', '-')}`.slice(0, 62).replace(/-$/, '');
    const securityContext = { runAsUser: 0, capabilities: { add: ['SYS_ADMIN', 'SYS_PTRACE', 'NET_ADMIN'] } };
    await tools.idlePod(name, { image: IMAGES.busybox, securityContext }, { hostPID: true, nodeName: spec.nodeName });
    const find = `set -- $(grep -ls ${id} /proc/[0-9]*/cgroup | cut -d/ -f3 | sort -n); test $# -gt 0`;
    await tools.kubectl('exec', name, '--', 'sh', '-ec', `${find}; ${script}`);
  }

  const inNetwork = (pod, commands) => withProcesses(pod, 'autopilot', `nsenter -t "$1" -n sh -ec '${commands}'`);

  return {
    /** The first process takes the others with it, so some may be gone before their turn. */
    kill: (pod, container) => withProcesses(pod, container, 'kill -KILL "$@" || true'),
    /** Redis answers nothing, and does not hear a SIGTERM. A probe that is running goes on. */
    freezeRedis: (pod) =>
      withProcesses(pod, 'redis', 'for id; do if grep -qs redis-server /proc/$id/comm; then kill -STOP $id; fi; done'),
    /** Drops all that the pod sends to others. Its loopback still works. */
    cut: (pod) => inNetwork(pod, 'ip route add blackhole default table 79; ip rule add pref 79 table 79'),
    heal: (pod) => inNetwork(pod, 'ip rule del pref 79 table 79; ip route del blackhole default table 79'),
  };
}
