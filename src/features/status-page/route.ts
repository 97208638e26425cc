import { createHash } from 'node:crypto';
import type { HttpAnswer, Route } from '../../adapters/http/server.ts';
import { groupStatusOf } from '../../client/group-status.ts';
import { compareStamps, stampOf } from '../../core/model/record.ts';
import type { FeatureContext } from '../feature.ts';
import { OtherAnswers } from './other-answers.ts';
import { renderPage } from './page.ts';
import { SCRIPT } from './script.ts';
import { STYLE } from './style.ts';

/** Visitors within this time get the same page, so that any number of them cost about what one does. */
const SHARED_MS = 200;

/** Visitors do not queue for the next page, since to answer them all in one turn would delay the heartbeat. */
const SHARED_WHILE_MAKING_MS = 1000;

const hashOf = (source: string): string => `'sha256-${createHash('sha256').update(source).digest('base64')}'`;

/** The browser runs the page's own script and style, asks this agent, and does nothing else. */
const POLICY = `default-src 'none'; script-src ${hashOf(SCRIPT)}; style-src ${hashOf(STYLE)}; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'`;

export function pageRoute(context: FeatureContext): Route {
  const { group } = context.settings;
  const others = new OtherAnswers(group);
  let making: Promise<HttpAnswer> | null = null;
  let last: { readonly page: HttpAnswer; readonly atMs: number } | null = null;

  async function answer(): Promise<HttpAnswer> {
    const ofOthers = await others.of(context.fullStatus());
    const own = context.fullStatus();
    const answers = [...(own ? [own] : []), ...ofOthers];
    // The member with the newest record knows best, as this one may be cut off from the store.
    const records = answers.flatMap(({ record }) => (record?.groupId === own?.record?.groupId ? (record ?? []) : []));
    const record = records.toSorted((a, b) => compareStamps(stampOf(b), stampOf(a)))[0] ?? null;
    const body = renderPage({
      shownBy: context.status().name,
      status: groupStatusOf(group, record, answers),
      history: record?.history ?? [],
      answers,
      nowMs: Date.now(),
    });
    return { status: 200, type: 'text/html; charset=utf-8', headers: { 'content-security-policy': POLICY }, body };
  }

  return () => {
    if (last && performance.now() - last.atMs < (making ? SHARED_WHILE_MAKING_MS : SHARED_MS)) return last.page;
    return (making ??= answer()
      .then((page) => (last = { page, atMs: performance.now() }).page)
      .finally(() => (making = null)));
  };
}
