/**
 * What Helm stores of a release: one Secret for each revision, with the text of all the objects that it installed.
 * `helm uninstall` deletes what that text names, whoever the objects belong to by then.
 */
import { gunzipSync, gzipSync } from 'node:zlib';
import { parseDocument } from 'yaml';
import * as z from 'zod';
import type { OperatorApi } from './api.ts';
import type { LiveData, ObjectName } from './objects.ts';
import { patch, type ObjectWrite } from './writes.ts';

export const RELEASE_NAME_ANNOTATION = 'meta.helm.sh/release-name';
export const RELEASE_NAMESPACE_ANNOTATION = 'meta.helm.sh/release-namespace';

export interface ReleaseRevision {
  readonly release: string;
  readonly revision: number;
}

/** Helm prunes old revisions but spares the deployed one, so a run of failed upgrades leaves a gap after that. */
const WIDEST_GAP = 100;

const storedSchema = z.looseObject({ manifest: z.string().default('') });

export function secretNameOf({ release, revision }: ReleaseRevision): string {
  return `sh.helm.release.v1.${release}.v${revision}`;
}

/**
 * The revisions around the given one, oldest first. They are read one by one, since the operator may not list Secrets.
 */
export async function readRevisions(api: OperatorApi, namespace: string, known: ReleaseRevision): Promise<LiveData[]> {
  const readFrom = async (first: number, step: number): Promise<LiveData[]> => {
    const found: LiveData[] = [];
    for (let revision = first, missing = 0; revision > 0 && missing <= WIDEST_GAP; revision += step) {
      const secret = await api.get('Secret', namespace, secretNameOf({ ...known, revision }));
      if (secret) found.push(secret);
      missing = secret ? 0 : missing + 1;
    }
    return found;
  };
  return [...(await readFrom(known.revision - 1, -1)).reverse(), ...(await readFrom(known.revision, 1))];
}

/**
 * Takes objects out of a revision. Helm then leaves them alone in an uninstall or a rollback, and refuses an upgrade
 * that still has them, since they are no longer the release's. Null if the Secret is not as Helm writes it.
 */
export function removeFromRevision(secret: LiveData, objects: readonly ObjectName[]): ObjectWrite[] | null {
  const stored = decode(secret.data?.release ?? '');
  if (!stored) return null;
  const isRemoved = (text: string): boolean => {
    const document = parseDocument(text);
    const [kind, name] = [document.get('kind'), document.getIn(['metadata', 'name'])];
    return objects.some((object) => object.kind === kind && object.name === name);
  };
  const documents = stored.manifest.split(/^(?=---$)/m);
  const manifest = documents.filter((text) => !isRemoved(text)).join('');
  return manifest === stored.manifest ? [] : [patch(secret, { data: { release: encode({ ...stored, manifest }) } })];
}

/** Helm encodes the gzipped JSON in base64, and Kubernetes does that once more. */
function decode(data: string): z.infer<typeof storedSchema> | null {
  try {
    return storedSchema.parse(JSON.parse(gunzipSync(Buffer.from(atob(data), 'base64')).toString()));
  } catch {
    return null;
  }
}

function encode(stored: object): string {
  return btoa(gzipSync(JSON.stringify(stored)).toString('base64'));
}
