/** The Sentinel port: lets clients made for Redis Sentinel find the primary, unchanged. */
import type { Feature, FeatureContext } from '../feature.ts';
import { descriptorsFor } from '../../base/descriptors.ts';
import { describeError, UserError } from '../../base/errors.ts';
import { LogRateLimiter } from '../../base/log-rate-limiter.ts';
import { publish } from '../../base/metrics.ts';
import { keyringOf } from '../../config/credentials/keyring.ts';
import type { Settings } from '../../config/schema.ts';
import { allCommands } from './commands.ts';
import { SentinelClients } from './clients.ts';
import { CutOffDetector } from './cut-off.ts';
import { dispatcher } from './dispatch.ts';
import { QuestionHold } from './question-hold.ts';
import { EventTracker } from './events.ts';
import { SentinelListener } from './listener.ts';
import { StoreCheck } from './store-check.ts';
import { topologyOf } from './topology.ts';

/** Room for connections that are not clients yet, as during a TLS handshake. */
const MAX_HANDSHAKES = 256;

/**
 * How long existing connections stay open after the port has closed, so that their last questions are answered. Perl's
 * client gives up if its connection closes in the middle of a question.
 */
const LAST_ANSWERS_MS = 100;

export async function serveSentinel(context: FeatureContext): Promise<Feature> {
  const { settings, log } = context;
  const passwords = passwordsOf(settings);
  const hold = new QuestionHold();
  const eventTracker = new EventTracker();
  const repeats = new LogRateLimiter();
  const { maxConnections, maxClients } = connectionLimits(context);
  const clients = new SentinelClients(
    maxClients,
    (connections) => dispatcher(allCommands(context, hold, connections, passwords), settings.sentinelRequireAuth),
    (error) => repeats.admit('bug') && log.error({ err: error }, 'Dropped a Sentinel client on meeting a bug.'),
  );

  const listener = new SentinelListener(settings, maxConnections, (socket) => clients.accept(socket));
  await listener.open();
  const stopListening = (): void => {
    listener.close();
    hold.release();
  };
  const logPortError = (error: unknown): void => {
    if (repeats.admit('port')) log.error(describeError(error));
  };
  const onCutOffChange = (isCutOff: boolean): void => {
    if (isCutOff) {
      log.warn(
        'Closing the Sentinel port, so that clients ask another agent: this one reaches neither its group nor the store.',
      );
      stopListening();
      setTimeout(() => listener.isOpen || clients.close(), LAST_ANSWERS_MS).unref();
    } else {
      log.info('Opening the Sentinel port again.');
      listener.reopen(logPortError);
    }
  };
  const cutOff = new CutOffDetector(new StoreCheck(context.store), onCutOffChange, logPortError);
  context.onStatus((status) => {
    const topology = topologyOf(status, settings);
    hold.update(status, topology);
    cutOff.update(topology);
    clients.publish(eventTracker.update(topology));
  });
  const removeMetric = publish({
    name: 'sentinel_clients',
    help: 'Connections to the Sentinel port.',
    read: () => clients.size,
  });
  return {
    stop() {
      removeMetric();
      cutOff.stop();
      stopListening();
      clients.close();
    },
  };
}

/** Lowers `sentinelMaxClients`, with a warning, to what the limit on open files allows. */
function connectionLimits({ settings, log }: FeatureContext): { maxConnections: number; maxClients: number } {
  const maxConnections = descriptorsFor('sentinel', settings.sentinelMaxClients + MAX_HANDSHAKES);
  const maxClients = Math.min(
    settings.sentinelMaxClients,
    maxConnections - Math.min(MAX_HANDSHAKES, maxConnections >> 2),
  );
  if (maxClients < settings.sentinelMaxClients) {
    log.warn(
      `The limit on open files leaves room for ${maxClients} Sentinel clients. Raise it, or lower sentinelMaxClients.`,
    );
  }
  return { maxConnections, maxClients };
}

/** Gives a function for the passwords that are valid at the time, since the Redis password may rotate. */
function passwordsOf(settings: Settings): () => readonly string[] {
  const own = settings.sentinelPassword;
  const keyring = keyringOf(settings);
  const passwords = (): readonly string[] => (own === undefined ? keyring.current.passwords : [own]);
  if (passwords().length === 0 && settings.sentinelRequireAuth) {
    throw new UserError(
      'sentinelRequireAuth is on, but there is no password that a client could give.',
      'Set AUTOPILOT_REDIS_PASSWORD or AUTOPILOT_SENTINEL_PASSWORD.',
    );
  }
  return passwords;
}
