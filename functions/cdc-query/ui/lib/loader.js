// The one way in which the page loads anything, loads it again, and retries after a failure.

import { Failure } from "./api.js";

const [firstRetry, longestRetry] = [2000, 15_000];

/**
 * @template T
 * @typedef {object} Job
 * @property {(signal: AbortSignal, last?: T) => Promise<T>} load gets the last value if it may go on from that
 * @property {(value: T) => number | undefined} [pause] the milliseconds after which to load again, if at all
 * @property {(failure: Failure) => boolean} [retries] by default, if the failure may pass
 */

/** @template T */
export class Loader {
  /** @type {T | undefined} The last value, which a failure leaves in place. */
  value;
  /** When the value came. */
  loadedAt = 0;
  /** @type {Failure | undefined} Why the last attempt failed. */
  failure;
  busy = false;

  #attempt = new AbortController();
  #failures = 0;
  #queued = false;

  /**
   * It loads nothing until it is restarted.
   * @param {AbortSignal} signal ends the loader
   * @param {Job<T>} job
   * @param {() => void} onChange
   */
  constructor(signal, job, onChange) {
    this.signal = signal;
    this.job = job;
    this.onChange = onChange;
  }

  /** Whether the last failure is one that the loader tries again by itself. */
  get retrying() {
    return this.failure !== undefined && (this.job.retries?.(this.failure) ?? this.failure.passing);
  }

  /** Loads afresh, and gives up any attempt that is under way. */
  restart() {
    this.#load(undefined);
  }

  /** Loads again, after any attempt that is under way. So a busy table cannot starve a slow read. */
  refresh() {
    if (this.busy) this.#queued = true;
    else this.#load(this.failure ? undefined : this.value);
  }

  /** Gives up the attempt that is under way, or the next one. */
  stop() {
    this.#attempt.abort();
    this.busy = this.#queued = false;
    this.onChange();
  }

  /** @param {T | undefined} last */
  async #load(last) {
    this.#attempt.abort();
    this.#attempt = new AbortController();
    const signal = AbortSignal.any([this.signal, this.#attempt.signal]);
    if (signal.aborted) return;
    this.busy = true;
    this.#queued = false;
    this.onChange();
    try {
      const value = await this.job.load(signal, last);
      if (signal.aborted) return;
      [this.value, this.loadedAt, this.failure, this.#failures] = [value, Date.now(), undefined, 0];
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof Failure)) reportError(error);
      this.failure = error instanceof Failure ? error : new Failure({ message: `The page has a fault: ${error}` });
      this.#failures++;
    }
    this.busy = false;
    const pause = this.#pause();
    if (pause !== undefined) visibleAfter(pause).then(() => signal.aborted || this.refresh());
    this.onChange();
  }

  #pause() {
    if (this.retrying) return Math.min(firstRetry * 2 ** (this.#failures - 1), longestRetry);
    if (this.#queued) return 0;
    return this.failure || this.value === undefined ? undefined : this.job.pause?.(this.value);
  }
}

/**
 * Requests cost money at the store, so a hidden tab makes none.
 * @param {number} milliseconds
 */
async function visibleAfter(milliseconds) {
  await new Promise((resolve) => setTimeout(resolve, milliseconds));
  if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}
