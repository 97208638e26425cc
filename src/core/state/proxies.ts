/** The proxies that are linked to this agent. */
export class Proxies {
  private busyCount = 0;

  /** Whether any may have commands under way. Each may, until it is held and says otherwise. */
  get areBusy(): boolean {
    return this.busyCount > 0;
  }

  onCounted(busy: number): void {
    this.busyCount = busy;
  }
}
