import { parseAddress } from '../base/address.ts';
import type { UnloggedAction, Observation } from '../core/io.ts';
import type { PeerLinks } from '../adapters/peers/peers.ts';
import { dnsCache } from '../base/dns-cache.ts';
import { isPortOpen } from '../adapters/redis/port-check.ts';
import { probe } from '../adapters/redis/probe.ts';
import { diagnoseSync } from '../adapters/redis/sync-diagnosis.ts';
import { keyringOf } from '../config/credentials/keyring.ts';
import type { Settings } from '../config/schema.ts';

type Question = Extract<UnloggedAction, { kind: 'probe' | 'survey' | 'inquire' | 'checkPort' | 'diagnoseSync' }>;

/** Puts one of the core's questions to another agent or its Redis. Gives null if the core has nothing to observe. */
export async function askOthers(question: Question, settings: Settings, peers: PeerLinks): Promise<Observation | null> {
  const { resolve } = dnsCache;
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
