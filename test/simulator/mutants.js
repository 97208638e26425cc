// Each takes one rule out of a copy of the core. `only` names the faults under which the checkers must then find a
// broken promise. A rule that keeps the group available or its load low names the transcript that must change.
export const MUTANTS = {
  sealing: {
    only: /until the election/,
    edits: [
      ['src/core/candidate.ts', 'const sealed = redis.parked;', 'const sealed = redis.view?.loading === false;'],
      ['src/core/candidate.ts', 'return { desired: PARKED,', 'return { desired: redis.view?.upstream ? null : PARKED,'],
    ],
  },
  floor: {
    only: /./,
    edits: [['src/core/election.ts', 'if (!hasReached(dataState.position, record.floor)) return false;', '']],
  },
  'run id': {
    only: /blank|wiped/,
    edits: [['src/core/provenance.ts', 'if (this.last?.runId === runId) {', 'if (this.last) {']],
  },
  'lease wait': {
    only: /lease back/,
    edits: [['src/core/candidate.ts', 'if (isExclusive(record, ballots)) return true;', 'return true;']],
  },
  doubt: {
    only: /as its write lands/,
    edits: [['src/core/lease.ts', 'const { unsettled } = ledger;', 'const unsettled = null;']],
  },
  'born parked': {
    only: /Redis crashes$/,
    edits: [
      ['test/simulator/redis.ts', 'upstream: Endpoint | null = PARKING;', 'upstream = null;'],
      ['test/simulator/redis.ts', 'minReplicas = FENCED;\n', 'minReplicas = 0;\n'],
    ],
  },
  witnesses: {
    only: /hears nobody$|one-way|power fails$/,
    edits: [
      [
        'src/core/election.ts',
        'roster.filter(vouches).length > roster.length - quorumOf(record)',
        'roster.filter(vouches).length >= roster.length - quorumOf(record)',
      ],
    ],
  },
  'raising the floor': {
    transcript: 'floor',
    edits: [['src/core/roster.ts', 'hasReached(record.floor, mark) ? record.floor : mark', 'record.floor']],
  },
  "a promise's expiry": {
    only: /lease back|cut from peers/,
    edits: [['src/core/candidate.ts', '(wasPrimary || turn.passed(promisedAtMs + timing.timeoutMs))', 'true']],
  },
  'a majority for a restored record': {
    transcript: 'restored-record',
    edits: [['src/core/candidate.ts', 'record.restored && contenders.length * 2 <= record.members.length', 'false']],
  },
  'listed addresses': {
    only: /group is copied|agent crashes/,
    edits: [['src/core/member.ts', 'listed !== undefined && (from === null || sameAgent(listed, from))', 'true']],
  },
  'the name check': {
    only: /namesake/,
    edits: [['src/core/name-check.ts', "return verdict === 'free';", 'return true;']],
  },
  'asking through the store': {
    only: /namesake/,
    edits: [
      [
        'src/core/name-check.ts',
        'holder ? this.askThroughStore(turn, record, holder) : this.judgeUnopposed(round)',
        "'free'",
      ],
    ],
  },
  "the old primary's lease": {
    transcript: 'namesakes',
    edits: [['src/core/membership.ts', 'if (alone || election?.exclusive) return false;', 'return false;']],
  },
  forking: { transcript: 'copies', edits: [['src/core/membership.ts', 'record.home !== options.home', 'false']] },
  'skipped writes': {
    only: /skips a write|Redis crashes$/,
    edits: [['src/core/divergence.ts', 'view.skippedWrites > skippedBefore', 'false']],
  },
  'a new replication id': {
    transcript: 'skipped-writes',
    edits: [['src/core/resync.ts', 'if (!data.needsNewId) return null;', 'data.onNewId(); return null;']],
  },
  'distrust of a flawed history': {
    transcript: 'skipped-writes',
    edits: [['src/core/attachment.ts', 'checkTrust(record, this.self);', '']],
  },
  'older servers first': {
    transcript: 'versions',
    edits: [['src/core/server-versions.ts', 'replica && primary && !canRead(replica, primary)', 'false']],
  },
  'the very files': {
    only: /files are replaced/,
    edits: [['src/core/provenance.ts', 'files.replacedSince !== saved.runId', 'true']],
  },
  'empty is not blank': {
    transcript: 'files',
    edits: [['src/core/provenance.ts', '!isAsSaved || !wasEmptied', 'true']],
  },
  'true answers': {
    only: /^restore|agent crashes/,
    edits: [['src/core/transitions.ts', 'restoredFor === request.id', 'isWanted']],
  },
  'feeding replicas': {
    transcript: 'stopping',
    edits: [['src/core/handover.ts', '!taker && fed.length > 0', 'false']],
  },
  'no kill without a successor': {
    only: /disk hangs/,
    edits: [['src/core/cures.ts', 'if (this.isReplaced(turn, record))', 'if (true)']],
  },
  'stopping a script': {
    transcript: 'hung-redis',
    edits: [['src/core/cures.ts', 'turn.passed(this.scriptStoppedAtMs + timing.timeoutMs)', 'false']],
  },
  'leaving a full Redis alone': {
    transcript: 'hung-redis',
    edits: [['src/core/leader.ts', 'redis.lockedOut || !redis.silentFor', '!redis.silentFor']],
  },
  'port checks': {
    transcript: 'blocked-port',
    edits: [['src/core/port-checks.ts', 'this.wordOf(name, turn, record) !== false', 'false']],
  },
  'a backstop that gives way': {
    transcript: 'blocked-port',
    edits: [['src/core/backstop.ts', '!(replica && isLate(replica, timing))', 'true']],
  },
  'healing a stall': { transcript: 'stalls', edits: [['src/core/stall.ts', 'record.paused ||', 'true ||']] },
  'resting between syncs': {
    transcript: 'failing-syncs',
    edits: [['src/core/sync-backoff.ts', 'return !turn.passed(this.restsUntilMs);', 'return false;']],
  },
  'a standby like its source': {
    transcript: 'standby',
    edits: [['src/core/standby.ts', 'if (offset === undefined) return null;', 'return null;']],
  },
};
