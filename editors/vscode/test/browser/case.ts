import type { protocol } from "@cxagent/sdk";
import type { Window } from "../support/window.js";
import type { World } from "../support/world.js";

export interface Scene {
  world: World;
  window: Window;
}

/** Each case starts in a new session of a trusted folder, with no editor open. */
export type Cases = Record<string, (scene: Scene) => Promise<void>>;

export async function newestSession({ client }: World): Promise<protocol.Session> {
  const [session] = (await client.call("session/list", { limit: 1 })).sessions;
  if (!session) throw new Error("there is no session");
  return session;
}

export function lastRequest({ model }: World) {
  const request = model.requests.at(-1);
  if (!request) throw new Error("the model got no request");
  return request;
}

/** Lets a script wait until the case releases it. */
export function hold(): { released: Promise<void>; release: () => void } {
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  return { released, release };
}

export async function chooseMode(window: Window, mode: string): Promise<void> {
  await window.chat.getByRole("button", { name: /^Mode:/ }).click();
  await window.pick(mode);
  await window.button(`Mode: ${mode}`).waitFor();
}
