export interface Abortable {
  signal?: AbortSignal | undefined;
}

// Node warns of a leak at a signal's eleventh listener, and many turns may well share one signal.
const waitersBySignal = new WeakMap<AbortSignal, Set<() => void>>();

function waitersOf(signal: AbortSignal): Set<() => void> {
  const known = waitersBySignal.get(signal);
  if (known) return known;
  const waiters = new Set<() => void>();
  waitersBySignal.set(signal, waiters);
  signal.addEventListener("abort", () => {
    for (const wake of waiters) wake();
  });
  return waiters;
}

/** Waits for a promise, or throws the signal's reason once it is aborted. The work goes on. */
export async function unlessAborted<T>(
  work: Promise<T>,
  signal: AbortSignal | undefined,
): Promise<T> {
  if (!signal) return work;
  let wake = () => {};
  const aborted = new Promise<void>((resolve) => (wake = resolve));
  waitersOf(signal).add(wake);
  if (signal.aborted) wake();
  try {
    await Promise.race([work, aborted]);
    signal.throwIfAborted();
    return await work;
  } finally {
    waitersOf(signal).delete(wake);
  }
}
