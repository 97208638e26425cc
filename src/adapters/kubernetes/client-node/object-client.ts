/** The API client of @kubernetes/client-node, with what it lacks: deadlines, and errors that quote no secret. */
import { setTimeout as sleep } from 'node:timers/promises';
import {
  ApiException,
  createConfiguration,
  KubernetesObjectApi,
  ServerConfiguration,
  type KubernetesObject,
  type RequestContext,
  type ResponseContext,
  type V1APIResource,
  type V1Status,
} from '@kubernetes/client-node';
import { withDeadline } from '../../../base/deadline.ts';
import { describeError, errorCode, UserError } from '../../../base/errors.ts';
import { RetryAfter, THROTTLED_TRIES, TOO_MANY_REQUESTS } from '../retry-after.ts';
import type { ApiServerConfig } from './config.ts';

/** A call that failed. `status` is 0 where no answer came. `details` is there only if the API itself answered. */
export class ApiCallError extends Error {
  constructor(
    message: string,
    readonly status: number,
    readonly details?: V1Status['details'],
    /** Of a system or TLS error. */
    readonly code?: string,
  ) {
    super(message);
  }

  static ofReply(status: number, body: string): ApiCallError {
    try {
      const { message = body, details } = JSON.parse(body) as V1Status;
      return new ApiCallError(String(message), status, details);
    } catch {
      return new ApiCallError(body, status);
    }
  }

  /** The library's own messages hold the reply's headers or the request's URL, and a parser's may quote a Secret. */
  static of(error: unknown): ApiCallError {
    if (error instanceof ApiCallError) return error;
    if (error instanceof ApiException) return ApiCallError.ofReply(error.code, String(error.body ?? ''));
    if (error instanceof SyntaxError) return new ApiCallError('the answer is not JSON', 0);
    const code = errorCode(error);
    const message = describeError(error).replace(/^request to \S+ failed, reason: /, '');
    return new ApiCallError(
      message || String(code),
      (error as { statusCode?: number }).statusCode ?? 0,
      undefined,
      code,
    );
  }
}

export interface ObjectClientOptions {
  readonly timeoutMs: number;
  /** The resource of each kind. All are namespaced. */
  readonly kinds: Readonly<Record<string, { readonly plural: string }>>;
}

/** Every call has a deadline. It fails with an `ApiCallError`, or with a `UserError` if there are no credentials. */
export class ObjectClient extends KubernetesObjectApi {
  private readonly retryAfter = new RetryAfter();

  constructor(
    config: ApiServerConfig,
    private readonly options: ObjectClientOptions,
  ) {
    const baseServer = new ServerConfiguration(config.server, {});
    super(createConfiguration({ baseServer, authMethods: { default: config } }));
  }

  /** The library would ask the API server's discovery, which takes more requests and one more right. */
  protected override async resource(_apiVersion: string, kind: string): Promise<V1APIResource | undefined> {
    const name = this.options.kinds[kind]?.plural;
    return name === undefined ? undefined : { kind, name, namespaced: true, singularName: '', verbs: [] };
  }

  /** The library follows a redirect, as to a proxy's login page, and would take that page for a success. */
  protected override async processResponse<T extends KubernetesObject>(
    response: ResponseContext,
    type?: string,
  ): Promise<T> {
    if (response.httpStatusCode === TOO_MANY_REQUESTS) this.retryAfter.onRefusal(response.headers['retry-after']);
    const isJson = response.headers['content-type']?.startsWith('application/json');
    if (response.httpStatusCode < 300 && !isJson) throw new ApiCallError('the answer is not JSON', 0);
    return super.processResponse(response, type);
  }

  /** After a 429, all calls wait for its Retry-After. That wait does not count towards their deadlines. */
  protected override async requestPromise<T extends KubernetesObject>(
    request: RequestContext,
    type?: string,
  ): Promise<T> {
    for (let tries = 1; ; tries++) {
      while (this.retryAfter.leftMs() > 0) await sleep(this.retryAfter.leftMs());
      try {
        return await withDeadline(this.options.timeoutMs, (signal) => {
          request.setSignal(signal);
          return super.requestPromise<T>(request, type);
        });
      } catch (cause) {
        if (cause instanceof UserError) throw cause;
        const error = ApiCallError.of(cause);
        if (error.status !== TOO_MANY_REQUESTS || tries === THROTTLED_TRIES) throw error;
      }
    }
  }
}
