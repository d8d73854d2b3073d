import { command, get, mistake } from "../lib/api.js";
import { ask } from "../lib/dialogs.js";
import { button } from "../lib/widgets.js";

/** @param {number} id @param {{client_id: string, user: string, address: string}} peer */
export function stopButton(id, { client_id, user, address }) {
  const text = `${client_id} is ${user} at ${address}. Its units of work are backed out, and the messages that it holds return to their queues.`;
  const stop = () =>
    ask({ title: `Stop connection #${id}?`, verb: "Stop", text, destroys: true }, async () => {
      /** @type {Connection[]} */
      const all = await get("connections");
      // After a restart or takeover, another may have its number.
      if (!all.some((it) => it.id === id && it.address === address && it.client_id === client_id))
        throw mistake(`That connection #${id} has ended`, "Nothing was stopped.");
      await command("connection_stop", { id });
      return `Stopped connection #${id}`;
    });
  return button("Stop", stop, "small danger");
}
