import type { ProxyControl } from '../../adapters/redis/proxy-control.ts';

/**
 * An offset of the primary's, up to which Redis has written out every reply.
 *
 * When Redis crashes, a blocked pop has almost never run, but Redis may have sent it to a replica and died before it sent
 * the reply. That is ruled out if the next primary's data ends at or before this offset, and the pop can then carry on.
 */
export class SettledOffset {
  value = -1;
  private isMeasuring = false;
  private isStale = false;

  constructor(private readonly isNeeded: () => boolean) {}

  /** Call it when the offset may have moved. */
  async refresh(control: ProxyControl): Promise<void> {
    this.isStale = true;
    if (this.isMeasuring) return;
    this.isMeasuring = true;
    while (this.isStale && this.isNeeded()) {
      this.isStale = false;
      const offset = await control.offset();
      // Redis writes the replies of one turn of its loop before it reads the next commands.
      if (offset !== null && (await control.ping('checks'))) this.value = offset;
    }
    this.isMeasuring = false;
  }
}
