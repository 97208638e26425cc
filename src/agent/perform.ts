import type { StateWriter } from '../adapters/data-dir/state.ts';
import type { PeerLinks } from '../adapters/peers/peers.ts';
import type { Settings } from '../config/schema.ts';
import type { Action, Observation } from '../core/io.ts';
import { askOthers } from './ask-others.ts';
import type { LocalRedis } from './redis/local-redis.ts';
import type { RunningFeatures } from './running-features.ts';
import type { StoreCalls } from './store-calls.ts';

/** All that the core's actions act on. */
export interface ActionTargets {
  readonly store: StoreCalls;
  readonly redis: LocalRedis;
  readonly peers: PeerLinks;
  readonly stateWriter: StateWriter;
  readonly features: RunningFeatures;
  readonly settings: () => Settings;
  readonly observe: (observation: Observation) => void;
  readonly exit: (action: Extract<Action, { kind: 'exit' }>) => void;
}

/** Starts one of the core's actions, and never waits for it. An outcome goes back to the core as an observation. */
export function perform(action: Action, targets: ActionTargets): void {
  const { store, redis, peers, observe } = targets;
  switch (action.kind) {
    case 'read':
      return store.read();
    case 'write':
      return store.write(action.record, action.version);
    case 'poll':
      return redis.steering.poll(action.seq);
    case 'steer':
      return redis.steering.steer(action.seq, action.runId, action.desired);
    case 'disconnectClients':
      return redis.steering.disconnectClients();
    case 'unpause':
      return redis.steering.unpause();
    case 'stopScript':
      return redis.busy.stopScript();
    case 'killRedis':
      return redis.kill(action.hearsCommands);
    case 'save':
      return redis.snapshots.saveBeforeStop();
    case 'setAside':
      return redis.snapshots.setAside(action.label);
    case 'load':
      return void targets.features.load(action.backup).then(observe);
    case 'findBackup':
      return void targets.features.findBackup().then(observe);
    case 'send':
      return peers.send(action.to, action.report);
    case 'probe':
    case 'survey':
    case 'inquire':
    case 'checkPort':
    case 'diagnoseSync':
      return void askOthers(action, targets.settings(), peers).then((answer) => answer && observe(answer));
    case 'persist':
      return targets.stateWriter.write(action.state, action.durable);
    case 'exit':
      return targets.exit(action);
    case 'note':
      return;
  }
}
