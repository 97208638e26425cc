// A check compares one figure with its limit. Either is NaN where it was not measured.

export const atMost = (what, value, limit, unit = '') => ({
  ...{ what, value, limit, unit },
  ...{ bound: 'at most', met: value <= limit },
});
export const under = (what, value, limit, unit = '') => ({
  ...{ what, value, limit, unit },
  ...{ bound: 'under', met: value < limit },
});
export const atLeast = (what, value, limit, unit = '') => ({
  ...{ what, value, limit, unit },
  ...{ bound: 'at least', met: value >= limit },
});

export const isJudged = ({ value, limit }) => !Number.isNaN(value + limit);

/** One check for each library or load. They share a row of the table, which names those that miss. */
export const forEach = (items, check, nameOf = String) => items.map((item) => ({ ...check(item), of: nameOf(item) }));
