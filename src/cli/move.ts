import { awaitWritable, requestMove, setPaused } from '../client/requests.ts';
import { withStore } from '../client/store.ts';
import type { Request } from '../core/model/record.ts';
import type { Settings } from '../config/schema.ts';
import { deadlines } from './interrupt.ts';

export async function move(settings: Settings, request: Omit<Request, 'id'>, timeoutMs: number): Promise<void> {
  const signal = deadlines(timeoutMs)();
  const { record } = await withStore(settings, (store) => requestMove(store, request, signal));
  console.log(`${record.primary?.name} is the primary, in epoch ${record.epoch}.`);
  if (request.kind === 'failover' && record.lossyEpoch === record.epoch) {
    console.log('The failover was lossy: confirmed writes may be missing.');
  }
  if (record.standby) return console.log('The group is a standby, and takes no writes.');
  const reached = await awaitWritable(record, signal);
  console.log(
    reached ? 'It takes writes.' : 'Its agent is out of reach from here, so whether it takes writes is unknown.',
  );
}

export async function pause(settings: Settings, paused: boolean): Promise<void> {
  const changed = await withStore(settings, (store) => setPaused(store, paused));
  const group = `The group ${settings.group}`;
  if (!paused) console.log(changed ? `${group} is resumed.` : `${group} was not paused.`);
  else console.log(`${group} is paused${changed ? '' : ' already'}: no failover until \`redis-autopilot resume\`.`);
}
