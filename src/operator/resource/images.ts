/** Exact versions, since nodes that pull a floating tag on different days run different ones. */
export const DEFAULT_REDIS_IMAGE = 'redis:8.10.3';
export const DEFAULT_EXPORTER_IMAGE = 'oliver006/redis_exporter:v1.88.0';

/** The first part of a reference is a registry if it has a dot or a port, or is `localhost`. */
export const REGISTRY_PATTERN = '^(localhost|[^/]*[.:][^/]*)/';

export function inRegistry(image: string, registry: string | undefined): string {
  if (!registry) return image;
  const prefix = registry.replace(/\/?$/, '/');
  return image.startsWith(prefix) ? image : prefix + image.replace(new RegExp(REGISTRY_PATTERN), '');
}
