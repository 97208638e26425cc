import { parseAddress } from '../common/address.ts';
import type { Errand, Observation } from '../core/io.ts';
import type { Peers } from '../peers/peers.ts';
import type { Resolver } from '../peers/resolver.ts';
import { isPortOpen } from '../redis/port-check.ts';
import { probe } from '../redis/probe.ts';
import { diagnoseSync } from '../redis/sync-diagnosis.ts';
import { keyringOf } from '../security/keyring.ts';
import type { Settings } from '../settings/schema.ts';

export type Question = Extract<Errand, { kind: 'probe' | 'survey' | 'inquire' | 'checkPort' | 'diagnoseSync' }>;

/** Puts one of the core's questions to another agent or its Redis. Null where there is nothing to tell. */
export async function askOthers(
  question: Question,
  settings: Settings,
  peers: Peers,
  { resolve }: Resolver,
): Promise<Observation | null> {
  const keys = keyringOf(settings).current;
  switch (question.kind) {
    case 'probe':
      return { kind: 'probed', runId: await probe(question, keys, resolve) };
    case 'survey':
      return {
        kind: 'surveyed',
        records: await peers.survey(settings.peers.map((peer) => parseAddress(peer, settings.httpPort))),
      };
    case 'inquire':
      return {
        kind: 'inquired',
        round: question.round,
        name: question.member.name,
        presence: await peers.inquire(question),
      };
    case 'checkPort':
      return {
        kind: 'portChecked',
        name: question.name,
        open: await isPortOpen(question.endpoint, question.timeoutMs, resolve),
      };
    case 'diagnoseSync': {
      const diagnosis = await diagnoseSync(question, keys, resolve, settings.dataDir);
      return diagnosis && { kind: 'syncDiagnosed', diagnosis };
    }
  }
}
