/**
 * Who gets to write the record when several rules want to in one step. The most urgent kind is first.
 *
 * A member has one write under way at a time. `Member.decide` runs the rules in this order, and the first proposal is
 * sent at once, because later rules must allow for it: the primary's lease, for one, has to hold under the proposed
 * record too. A later proposal is logged at debug level and not queued. Its rule makes it again in a later step, from
 * the record as it is then. The simulator fails a run in which a step breaks this order.
 */
export const WRITE_ORDER = [
  /** Put back a record that the store has lost, or settle a write that had no reply: `RecordCache`. */
  'repair',
  /** Found or fork the group, ask about a name, or add, change or remove this member's entry: `Membership`. */
  'membership',
  /** Refuse or drop a request, or say that it needs nothing done: `Requests`, the primary or `Restore`. */
  'answer',
  /** Resign, or declare the primary gone: `resign` and `PrimaryWatch`. */
  'open-election',
  /** Become the primary: `CandidateRole`. */
  'claim',
  /** The primary's routine writes, such as the renewal of the slow lease: `routineAmendment`. */
  'routine',
  /** Admit or remove a replica, or make it a voter or a learner: `Roster`. */
  'roster',
  /** Note how much a failover discarded: `DiscardedWrites`. */
  'history',
] as const;

export type ProposalKind = (typeof WRITE_ORDER)[number];
