import type { AgentLink } from './agent-link.ts';

/** Tells a primary that is about to hand over when this proxy has finished all that was under way. */
export class HandoverAnswer {
  /** The attempt that each link has last announced. */
  private readonly begun = new WeakMap<AgentLink, number>();

  /** `awaitRest` gives true once every session is at rest, or false as soon as that is no longer wanted. */
  constructor(private readonly awaitRest: (isWanted: () => boolean) => Promise<boolean>) {}

  /** Call it with each link after each piece of news, once the gate has been set by that. */
  onNews(link: AgentLink, isHeld: boolean): void {
    const handover = isHeld ? (link.news?.own?.handover ?? null) : null;
    if (handover === null) return void this.begun.delete(link);
    if (this.begun.get(link) === handover) return;
    this.begun.set(link, handover);
    void this.awaitRest(() => this.begun.get(link) === handover && link.news !== null).then((isAtRest) => {
      if (isAtRest) link.sayReady(handover);
    });
  }
}
