// Faults of a lab's group that concern its client hosts too. `group.heal` ends the cuts.

const bothWays = (ones, others) =>
  ones.flatMap((one) =>
    others.flatMap((other) => [
      [one, other],
      [other, one],
    ]),
  );

const peersOf = (group, member) => group.hosts.filter((other) => other !== member).map(({ host }) => host);

/** The member stops at the instant of the call, and no packet comes from its host again. */
export async function loseHost(group, member, clients) {
  member.freeze();
  await group.network.cut(bothWays([member.host], [clients.address]));
  await group.silence(member);
}

/** Leaves the member and the client host `near` on one side, and the other members, the store and `far` on the other. */
export function split(group, member, near, far) {
  const otherSide = [...peersOf(group, member), group.network.storeAddress, far.address];
  return group.network.cut(bothWays([member.host, near.address], otherSide));
}
