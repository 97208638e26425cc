import { describe } from 'vitest';
import { ask } from '../../src/tools/lab/client.ts';
import { startNameServer } from '../field/name-server.ts';
import { hasNamespaces, succeed, troubleOf } from '../support/scenario.ts';
import { following, move, standbyOf } from './outside.ts';

describe.runIf(hasNamespaces)('a source that is given by name', () => {
  move('is followed to a new address, and can be lost along with its DNS', async (lab, expect) => {
    let source, dns;
    const beforeStart = async (group) => {
      const { clientAddress, storeAddress } = group.network;
      source = await lab.redis([`bind 127.0.0.1 ${clientAddress} ${storeAddress}`]);
      dns = await startNameServer(group);
      dns.addresses.set('source.test', clientAddress);
      const url = `redis://source.test:${source.redisPort}`;
      Object.assign(group.hosts[0].env, standbyOf(source, { AUTOPILOT_STANDBY_OF: url }));
    };
    try {
      const group = await lab.group({ size: 1, network: true, beforeStart });
      const primary = await following(group.hosts, source);

      dns.addresses.set('source.test', group.network.storeAddress);
      await expect.poll(() => primary.info('master_host')).toBe(group.network.storeAddress);
      await ask(source, 'SET', 'kept', 'yes');
      await expect.poll(() => primary.redis('GET', 'kept')).toBe('yes');

      dns.addresses.clear();
      await source.daemon.stop();
      await troubleOf(primary, 'source-down');
      expect(await succeed(group, 'promote', '--force')).toContain('It takes writes.');
      expect(await primary.redis('GET', 'kept')).toBe('yes');
      // Redis resolves on its one thread, so a look-up there would stall it.
      expect(group.journal.text()).not.toMatch(/to (MASTER|PRIMARY) source\.test/);
    } finally {
      dns?.close();
    }
  });
});
