import { hostname, networkInterfaces, type NetworkInterfaceInfo } from 'node:os';
import { UserError } from '../base/errors.ts';
import type { SavedState } from '../core/model/saved-state.ts';
import { MEMBER_NAME, type Settings } from '../config/schema.ts';

/** A data directory keeps its member's name. Under another name, the group would count this member twice. */
export function chooseName(settings: Pick<Settings, 'name' | 'dataDir'>, saved: SavedState | null): string {
  if (saved && settings.name !== undefined && settings.name !== saved.name) {
    throw new UserError(
      `The data in ${settings.dataDir} belongs to the member ${saved.name}, but this agent is named ${settings.name}.`,
      `Start it with --name ${saved.name}, or give it a data directory of its own.`,
    );
  }
  const name = settings.name ?? saved?.name ?? hostname();
  if (!MEMBER_NAME.test(name)) {
    throw new UserError(`The host name ${JSON.stringify(name)} cannot name a member.`, 'Give one with --name.');
  }
  return name;
}

/** The address at which others reach this member. It is found without any network traffic. */
export function chooseAddress(
  { advertise, bind, store }: Pick<Settings, 'advertise' | 'bind' | 'store'>,
  env: NodeJS.ProcessEnv,
  interfaces: () => NodeJS.Dict<NetworkInterfaceInfo[]> = networkInterfaces,
): string {
  if (advertise !== undefined) return advertise;
  if (bind !== undefined && bind !== '0.0.0.0' && bind !== '::') return bind;
  if (store?.toLowerCase().startsWith('file:')) return '127.0.0.1';
  if (env.POD_IP) return env.POD_IP;

  const usable = Object.values(interfaces())
    .flatMap((addresses) => addresses ?? [])
    .filter(({ internal, address }) => !internal && !/^(169\.254\.|fe80:)/i.test(address));
  const found = usable.find(({ family }) => family === 'IPv4') ?? usable[0];
  if (found) return found.address;
  throw new UserError('This host has no address that other members could reach.', 'Give one with --advertise.');
}
