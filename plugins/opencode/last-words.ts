/** The terminal interface runs the server in a worker, which is ended without an `exit` event. So the main thread speaks for it. */

import { BroadcastChannel } from "node:worker_threads";
import { sayLast } from "../shared/unseen.ts";

const NAME = "sidewire.last-words";
/** Asks for those that were passed before anyone listened. */
const REPEAT = "";

function open(receive: (text: string) => void): BroadcastChannel {
  const channel = new BroadcastChannel(NAME);
  channel.onmessage = (message) => receive((message as { data: string }).data);
  channel.unref();
  return channel;
}

const notices = new Set<string>();
let worker: BroadcastChannel | undefined;

export function passToMainThread(notice: string): void {
  notices.add(notice);
  worker ??= open((text) => text === REPEAT && notices.forEach((it) => void worker?.postMessage(it)));
  worker.postMessage(notice);
}

/** Gives the function to call once the screen is restored. After a worker has ended, Bun sends no `exit` event here either. */
export function speakForWorker(): () => void {
  const passed = new Set<string>();
  const channel = open((text) => text !== REPEAT && passed.add(text));
  channel.postMessage(REPEAT);
  return () => {
    channel.close();
    sayLast(passed);
  };
}
