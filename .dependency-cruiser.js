// The layout of src/, as `npm run lint` enforces it. docs/developing.md explains each folder.

/** Lowest first. A folder may import only folders of lower layers. */
const LAYERS = [
  ['core'],
  ['base'],
  ['config'],
  ['adapters'],
  ['client'],
  ['features'],
  ['agent', 'proxy', 'operator', 'tools'],
  ['cli'],
];

/** The one folder through which the rest reaches each server. The tools run servers of their own, and are exempt. */
const CLIENT_PACKAGES = {
  consul: 'adapters/consul',
  ioredis: 'adapters/redis',
  '@kubernetes/client-node': '(adapters/kubernetes|operator)',
};

const forbid = (name, comment, from, to) => ({ name, comment, severity: 'error', from, to });

const layerRules = LAYERS.flatMap((layer, index) =>
  layer.map((folder) => {
    const allowed = [folder, ...LAYERS.slice(0, index).flat()];
    return forbid(
      `${folder}-imports-downwards`,
      `src/${folder} may import only: ${allowed.join(', ')}.`,
      { path: `^src/${folder}/` },
      { path: '^src/', pathNot: `^src/(${allowed.join('|')})/` },
    );
  }),
);

export default {
  forbidden: [
    ...layerRules,
    forbid(
      'folder-has-a-layer',
      'Give a new folder of src/ its place in LAYERS, and in docs/developing.md.',
      { path: '^src/[^/]+/', pathNot: `^src/(${LAYERS.flat().join('|')})/` },
      {},
    ),
    {
      ...forbid('no-folder-cycle', 'Folders may not import each other.', { path: '^src/' }, { circular: true }),
      scope: 'folder',
    },
    forbid(
      'core-imports-only-itself',
      'The simulator runs the core, so it may use no package and no module of Node.',
      { path: '^src/core/' },
      { pathNot: '^src/core/' },
    ),
    forbid(
      'core-has-one-door',
      'Outside the core, use only member.ts, io.ts, timing.ts and model/.',
      { path: '^src/', pathNot: '^src/core/' },
      { path: '^src/core/', pathNot: '^src/core/(model/|(member|io|timing)\\.ts$)' },
    ),
    forbid(
      'features-stand-alone',
      'A feature may not import another. Move what both need to a lower layer.',
      { path: '^src/features/([^/]+)/' },
      { path: '^src/features/[^/]+/', pathNot: '^src/features/$1/' },
    ),
    forbid(
      'features-plug-in-at-one-place',
      'Of the agent, only features.ts imports a feature. Add what a feature needs to Feature or FeatureContext.',
      { path: '^src/agent/', pathNot: '^src/agent/features\\.ts$' },
      { path: '^src/features/[^/]+/' },
    ),
    ...Object.entries(CLIENT_PACKAGES).map(([name, folder]) =>
      forbid(
        `${name}-has-one-home`,
        `Only src/${folder} imports ${name}.`,
        { path: '^src/', pathNot: `^src/(${folder}|tools)/` },
        { path: `node_modules/${name}/` },
      ),
    ),
    forbid(
      'src-stands-alone',
      'The source may not import tests or scripts.',
      { path: '^src/' },
      { path: '^(test|scripts)/' },
    ),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'require', 'node', 'default'] },
  },
};
