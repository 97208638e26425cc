/** Which store a value of AUTOPILOT_STORE names, if any. */
export function storeKindOf(store: string): 'file' | 'consul' | 'kubernetes' | null {
  const text = store.trim();
  if (/^file:/i.test(text)) return 'file';
  if (/^consul($|:\/\/)/i.test(text)) return 'consul';
  return /^kubernetes$/i.test(text) ? 'kubernetes' : null;
}
