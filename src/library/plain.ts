import { CurfewError } from "../core/errors.js";
import { messageOf, oneLine } from "../core/text.js";

/** `value` as it will arrive, having travelled as JSON. `what` names it if it cannot. */
export function asJson<Value extends object>(value: Value, what: string): Value {
  try {
    return JSON.parse(JSON.stringify(value)) as Value;
  } catch (error) {
    throw new CurfewError(`${what} cannot be sent as JSON: ${oneLine(messageOf(error), 300)}`);
  }
}
