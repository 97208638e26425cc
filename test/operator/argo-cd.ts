// A stand-in for Argo CD's choice of what to prune, after its cluster cache, its resource tracking and its sync.

const optionsOf = ({ metadata }, name) =>
  (metadata.annotations?.[`argocd.argoproj.io/${name}-options`] ?? '').split(',').map((option) => option.trim());

/** The Application that an object names. Label tracking is the default before 3.0, and annotation tracking since. */
const TRACKING = {
  label: ({ metadata }) => metadata.labels?.['app.kubernetes.io/instance'],
  annotation: ({ metadata }) => metadata.annotations?.['argocd.argoproj.io/tracking-id']?.split(':')[0],
};

/** What Applications of any name would do with live objects that are not in their Git repository. */
export function verdictOfArgoCd(objects) {
  const tracked = objects.filter(
    (object) => !object.metadata.ownerReferences?.length && Object.values(TRACKING).some((appOf) => appOf(object)),
  );
  const without = (name, option) =>
    tracked
      .filter((object) => !optionsOf(object, name).includes(option))
      .map(({ kind, metadata }) => `${kind}/${metadata.name}`);
  return {
    pruned: without('sync', 'Prune=false'),
    deletedWithApplication: without('sync', 'Delete=false'),
    outOfSync: without('compare', 'IgnoreExtraneous'),
  };
}
