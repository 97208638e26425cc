// Makes the software bill of materials, in CycloneDX.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

export async function sbomOfLockfile(root) {
  // npm hands its own flags down to scripts, so those that would divert this command are set back.
  const project = ['--global=false', '--location=project', `--prefix=${root}`, '--include=dev'];
  const sbom = ['--sbom-format=cyclonedx', '--sbom-type=application', '--package-lock-only'];
  const { stdout } = await promisify(execFile)('npm', ['sbom', ...project, ...sbom, '--no-update-notifier'], {
    cwd: root,
    maxBuffer: Infinity,
  });
  return JSON.parse(stdout);
}

/** Keeps only the packages that are in the bundle. The lockfile also has the tools, and code that nothing imports. */
export function narrowSbom(sbom, packages) {
  const program = sbom.metadata.component;
  const kept = new Set([program['bom-ref'], ...packages.map(({ id }) => id)]);
  return {
    ...sbom,
    // npm names the program after the folder that it is built in.
    metadata: { ...sbom.metadata, component: { ...program, name: program['bom-ref'].split('@')[0] } },
    components: sbom.components
      .filter((component) => kept.has(component['bom-ref']))
      .map((component) => ({ ...component, scope: 'required' })),
    dependencies: sbom.dependencies
      .filter(({ ref }) => kept.has(ref))
      .map(({ ref, dependsOn }) => ({ ref, dependsOn: dependsOn.filter((other) => kept.has(other)) })),
  };
}
