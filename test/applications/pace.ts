/**
 * How an application is asked for writes. It rests for `writePauseMs` after a write, for `jobPauseMs` after it has
 * enqueued a job, and for `retryPauseMs`, if given, after a call that failed. Before that rest, a producer waits a
 * while until no more than `jobsAhead` of its jobs have yet to run.
 */
export const STEADY = { writePauseMs: 50, jobPauseMs: 250, jobsAhead: Infinity };

/** No rest adds to the time that an application takes to come back. */
export const EAGER = { ...STEADY, retryPauseMs: 2 };

/** One write or job follows another so closely that a stall of a few milliseconds shows. */
export const CLOSE = { writePauseMs: 2, jobPauseMs: 2, jobsAhead: 0 };

/** Jobs are queued ahead, so that a worker which is slower than its producer is always in one. */
export const BUSY = { ...STEADY, jobPauseMs: 2, jobsAhead: 3 };
